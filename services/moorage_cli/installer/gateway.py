"""The gateway as a scheduler will reach it: its address, its certificates, and whether it is ready."""

import asyncio
import socket
import ssl
import time
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import aiohttp

from moorage.errors import UserError
from moorage_cli.errors import CommandError
from moorage_cli.installer.files import read
from moorage_cli.scheduler_config import check_tls_flags
from moorage_cli.volcano_secret import SECRET_VARIABLE, basic_authorization

_POLL_SECONDS = 0.5


def at_address(url: str, address: str) -> str:
    parts = urlsplit(url)
    place = (f"[{address}]" if ":" in address else address) + (f":{parts.port}" if parts.port else "")
    return parts._replace(netloc=place).geturl()


@dataclass(frozen=True)
class Gateway:
    url: str
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    server_name: str | None = None
    volcano_secret: str | None = field(default=None, repr=False)
    """Volcano's secret, or None for kube-scheduler. An empty one is sent, so that a gateway can object."""

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if "@" in self.url:
            raise UserError(
                f"--url: Volcano's secret goes into {SECRET_VARIABLE}, so leave out the user and the password"
            )
        if not usable or not self.url.isprintable() or set(self.url) & set(" ?#"):
            raise UserError(f"--url: {self.url!r} is not a URL such as http://10.96.0.13:8713")
        if parts.path.rstrip("/").endswith("/scheduler"):
            raise UserError("--url: leave out /scheduler, which the installer adds")
        if parts.scheme == "https" or self.ca_file or self.cert_file or self.key_file or self.server_name:
            check_tls_flags(self.url, self.ca_file, self.cert_file, self.key_file)
        self._tls()

    def credentials(self) -> dict[str, bytes]:
        """The certificates and key, under their names in the scheduler's `tlsConfig`."""
        files = {"caFile": self.ca_file, "certFile": self.cert_file, "keyFile": self.key_file}
        return {key: read(file) or b"" for key, file in files.items() if file}

    async def pinned(self, timeout: float) -> Self:
        """Replace the URL's name by its address, since cluster DNS cannot start without the scheduler."""
        parts, deadline = urlsplit(self.url), time.monotonic() + timeout
        while True:
            try:
                found = await asyncio.get_running_loop().getaddrinfo(
                    parts.hostname, None, type=socket.SOCK_STREAM
                )
                break
            except (OSError, UnicodeError) as error:
                if time.monotonic() > deadline:
                    raise CommandError(f"cannot resolve {parts.hostname}: {error}") from None
                await asyncio.sleep(_POLL_SECONDS)
        address = min((str(each[4][0]) for each in found), key=lambda each: (":" in each, each))
        name = (self.server_name or parts.hostname) if self.ca_file else None
        return replace(self, url=at_address(self.url, address), server_name=name)

    async def wait_until_ready(self, timeout: float, *, pin_address: bool = False) -> Self:
        """Return this gateway once it is ready. With `pin_address`, its URL has the address that answered."""
        gateway, problem = await self._poll(timeout, pin_address=pin_address)
        if problem:
            raise CommandError(
                f"nothing was changed: the gateway at {gateway.url} was not ready within {timeout:g} s "
                f"({problem}); --no-wait skips this check"
            )
        return gateway

    async def problem_after(self, timeout: float) -> str:
        """Wait until the gateway is ready. Return what is still wrong at the timeout, or nothing."""
        _, problem = await self._poll(timeout, pin_address=False)
        return problem

    async def _poll(self, timeout: float, *, pin_address: bool) -> tuple[Self, str]:
        """Try until the gateway is ready or the time is up. Return the last one tried, and its problem."""
        deadline = time.monotonic() + timeout
        while True:
            # Resolved for each try, since after a reinstall DNS caches still hold the old Service's address.
            gateway = await self.pinned(deadline - time.monotonic()) if pin_address else self
            problem = await gateway._problem()
            if not problem or time.monotonic() > deadline:
                return gateway, problem
            await asyncio.sleep(_POLL_SECONDS)

    async def _problem(self) -> str:
        url, tls = self.url.rstrip("/"), self._tls() or True
        secret = self.volcano_secret
        headers = {} if secret is None else {"Authorization": basic_authorization(secret)}
        try:
            async with aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(total=5), headers=headers
            ) as session:
                async with session.get(f"{url}/readyz", ssl=tls, server_hostname=self.server_name) as answer:
                    if not answer.ok:
                        return (await answer.text(errors="replace"))[
                            :300
                        ].strip() or f"status {answer.status}"
                # Anyone may ask for health, so it takes a real route to find a missing client certificate.
                async with session.get(f"{url}/version", ssl=tls, server_hostname=self.server_name) as answer:
                    return (await answer.text()).strip() if answer.status == HTTPStatus.FORBIDDEN else ""
        except (aiohttp.ClientError, TimeoutError) as error:
            return str(error) or "timed out"

    def _tls(self) -> ssl.SSLContext | None:
        if not self.ca_file:
            return None
        files = str(self.ca_file)
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                files = f"{self.cert_file}, {self.key_file}"
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except ssl.SSLError:
            raise UserError(f"{files}: expected PEM certificates, and an unencrypted key that fits") from None
        except OSError as error:
            raise UserError(f"{files}: {error.strerror}") from None
        return context
