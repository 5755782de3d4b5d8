"""The replicas of one kind of worker: which are ready, and which to try next."""

import asyncio
from collections.abc import Callable, Sequence
from typing import NoReturn, TypeVar
from urllib.parse import urlsplit

import aiohttp
import msgspec
import structlog
from aiohttp import web

from moorage.errors import UserError
from moorage.protocol import REQUEST_ID
from moorage.service.server import Handler, request_id

log = structlog.get_logger()

A = TypeVar("A")

PROBE_SECONDS = 0.5
PROBE_TIMEOUT = aiohttp.ClientTimeout(total=2)
CALL_SECONDS = 4.5
"""All tries together. kube-scheduler gives up after 5 s by default."""


class NoWorkerError(Exception):
    """No replica answered."""


def leaving_it_to_the_scheduler(handler: Handler) -> Handler:
    """For answers with no place for an error: a 503 lets the scheduler's `ignorable` decide."""

    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            return await handler(request)
        except NoWorkerError as error:
            raise web.HTTPServiceUnavailable(text=f"{error}\n") from None

    return handle


class Pool:
    def __init__(
        self, kind: str, urls: Sequence[str], session: aiohttp.ClientSession, try_seconds: float
    ) -> None:
        self._kind = kind
        self._session = session
        self._try_seconds = try_seconds
        self._problems = {_checked(kind, url): "not asked yet" for url in urls}
        self._unreachable: set[str] = set()
        self._turn = 0

    def problem(self) -> str:
        """Empty if any replica is ready."""
        if all(self._problems.values()):
            return f"no {self._kind} worker is ready: {'; '.join(sorted(set(self._problems.values())))}"
        return ""

    async def watch(self) -> None:
        await asyncio.gather(*map(self._probe, self._problems))

    async def call(
        self, route: str, request: Callable[[], object], shape: type[A], *, rotate: bool = True
    ) -> A:
        """Try replicas in turn; every verb is safe to repeat. `request` is built anew for each try."""
        self._turn += rotate
        # A worker that is not ready still answers for pods that need no hold, so it is tried, but later.
        ready = [url for url, problem in self._problems.items() if not problem]
        first = self._turn % len(ready) if ready and rotate else 0
        rest = sorted(self._problems.keys() - ready, key=self._unreachable.__contains__)
        order = ready[first:] + ready[:first] + rest
        loop = asyncio.get_running_loop()
        deadline, cause = loop.time() + CALL_SECONDS, ""
        for url in order:
            if loop.time() >= deadline:
                break
            try:
                # Cutting the last replica short would gain nothing.
                limit = deadline if url == order[-1] else min(deadline, loop.time() + self._try_seconds)
                async with asyncio.timeout_at(limit):
                    return await self._post(url + route, request(), shape)
            except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError, NoWorkerError) as error:
                cause = str(error) or "timed out"
                self._note(url, cause, reachable=isinstance(error, NoWorkerError))
        raise NoWorkerError(f"no {self._kind} worker of Moorage answered: {cause}")

    async def _post(self, url: str, request: object, shape: type[A]) -> A:
        headers = {REQUEST_ID: request_id(), "Content-Type": "application/json"}
        async with self._session.post(url, data=msgspec.json.encode(request), headers=headers) as response:
            body = await response.read()
        if response.status == 200:
            return msgspec.json.decode(body, type=shape)
        text = body[:300].decode(errors="replace").strip()
        raise (
            web.HTTPBadRequest(text=f"malformed request: {text}\n")
            if response.status == 400
            else NoWorkerError(text)
        )

    async def _probe(self, url: str) -> NoReturn:
        while True:
            try:
                async with self._session.get(f"{url}/readyz", timeout=PROBE_TIMEOUT) as response:
                    text = (await response.text(errors="replace"))[:300].strip()
                self._note(
                    url, "" if response.status == 200 else text or f"status {response.status}", reachable=True
                )
            except (aiohttp.ClientError, TimeoutError) as error:
                self._note(url, str(error) or "timed out", reachable=False)
            await asyncio.sleep(PROBE_SECONDS)

    def _note(self, url: str, problem: str, *, reachable: bool) -> None:
        if problem and not self._problems[url]:
            log.warning("worker is not ready", kind=self._kind, url=url, cause=problem)
        elif self._problems[url] and not problem:
            log.info("worker is ready", kind=self._kind, url=url)
        self._problems[url] = problem
        (self._unreachable.discard if reachable else self._unreachable.add)(url)


def _checked(kind: str, url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise UserError(f"--{kind}-url: expected http://HOST:PORT, found {url!r}")
    return url.rstrip("/")
