"""Starts the stack, and tells when it is ready."""

import asyncio
import os
import secrets
import tempfile
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import aiohttp
import structlog

from moorage.errors import UserError
from moorage.service import secret
from moorage.store.connection import PASSWORD_VARIABLES
from moorage_cli.errors import BAD_INPUT, StartError
from moorage_cli.redis_server import PrivateRedis
from moorage_cli.stack.plan import StackSettings, command_for, plan_replicas
from moorage_cli.stack.supervisor import Child, supervising
from moorage_cli.stack.webhook import REGISTRATION, issue_certificate, registered

_REPORT_SECONDS = 15
_EXITS_BEFORE_GIVING_UP = 3

log = structlog.get_logger()


@dataclass(frozen=True)
class Stack:
    """A started stack. Its maps are keyed by process name, such as "gateway" or "filter-2"."""

    redis_url: str = field(repr=False)
    urls: Mapping[str, str]
    children: Mapping[str, Child]

    @property
    def gateway_url(self) -> str:
        return self.urls["gateway"]

    async def wait_ready(self, timeout: float | None = None) -> None:
        """Return once every service is ready, logging now and then what is in the way."""
        started = reported = time.monotonic()
        while causes := await self.unready():
            self._check_children()
            now = time.monotonic()
            if timeout is not None and now - started > timeout:
                listed = "; ".join(f"{name}: {cause}" for name, cause in causes.items())
                raise StartError(f"Moorage was not ready within {timeout:g} s ({listed})")
            if now - reported > _REPORT_SECONDS:
                reported = now
                log.warning("not ready yet", causes=causes)
            await asyncio.sleep(0.1)

    async def unready(self) -> dict[str, str]:
        """Return the cause for each service that is not ready."""
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)) as session:
            causes = await asyncio.gather(*(_why_unready(session, url) for url in self.urls.values()))
        return {name: cause for name, cause in zip(self.urls, causes, strict=True) if cause}

    def _check_children(self) -> None:
        for name, child in self.children.items():
            if BAD_INPUT in child.exit_codes:
                raise UserError(f"{name} refused its settings{child.command.last_words()}")
            if len(child.exit_codes) >= _EXITS_BEFORE_GIVING_UP:
                raise StartError(f"{name} keeps exiting{child.command.last_words()}")


@asynccontextmanager
async def run_stack(settings: StackSettings) -> AsyncIterator[Stack]:
    """Run every service for the length of the block, which begins before they are ready."""
    async with AsyncExitStack() as cleanup:
        children: dict[str, Child] = {}
        redis_url = settings.redis_url
        directory = settings.log_directory or Path(
            cleanup.enter_context(tempfile.TemporaryDirectory(prefix="moorage-"))
        )
        if redis_url is None:
            redis = PrivateRedis(directory)
            redis_url = redis.url
            children["redis"] = Child(await redis.command())
            # Supervised apart, so that it outlasts the services and leaders can give up their leases.
            await cleanup.enter_async_context(supervising([children["redis"]]))

        replicas = plan_replicas(settings)
        urls = {replica.name: replica.url for replica in replicas}
        if settings.register_webhook:
            authority, tls_flags = issue_certificate(directory)
            more = {"webhook": tls_flags, "controller": [f"--webhook-configuration={REGISTRATION}"]}
            flags = {name: [*settings.extra_flags.get(name, ()), *each] for name, each in more.items()}
            settings = replace(settings, extra_flags={**settings.extra_flags, **flags})
        credentials = _credentials(settings)
        commands = (command_for(replica, settings, replicas, redis_url) for replica in replicas)
        services = {
            each.name: Child(replace(each, environment={**each.environment, **credentials}))
            for each in commands
        }
        await cleanup.enter_async_context(supervising(list(services.values())))
        if settings.register_webhook:  # Entered last, so that it ends while the services still run.
            await cleanup.enter_async_context(registered(settings.kubeconfig, urls["webhook"], authority))
        yield Stack(redis_url, urls, children | services)


def _credentials(settings: StackSettings) -> dict[str, str]:
    """The services' secrets as environment variables, since any user can read a command line."""
    passed_on = PASSWORD_VARIABLES if settings.redis_url else ()
    passwords = {name: os.environ[name] for name in passed_on if name in os.environ}
    return passwords | {secret.VARIABLE: secrets.token_urlsafe(32)}


async def _why_unready(session: aiohttp.ClientSession, url: str) -> str | None:
    try:
        async with session.get(f"{url}/readyz", ssl=False) as response:
            return None if response.ok else (await response.text()).strip() or f"status {response.status}"
    except (aiohttp.ClientError, TimeoutError):
        return "not answering"
