"""The replicas of a service: given one by one, or as every address of a name."""

import asyncio
import socket
from collections.abc import AsyncIterator, Sequence
from urllib.parse import urlsplit

import structlog

from moorage.errors import UserError

log = structlog.get_logger()

BY_DNS = "dns+"
LOOKUP_SECONDS = 2.0


class Discovery:
    def __init__(self, flag: str, urls: Sequence[str]) -> None:
        """Raises UserError, naming `flag`."""
        checked = [_checked(flag, url) for url in urls]
        self._found = {url: [] if url.startswith(BY_DNS) else [url] for url in checked}
        self.problem = "not looked up yet"
        """Why there may be no replica at all."""

    def urls(self) -> list[str]:
        return list(dict.fromkeys(url for found in self._found.values() for url in found))

    async def follow(self) -> AsyncIterator[list[str]]:
        """The replicas after each lookup. Ends at once if there is no name to look up."""
        names = [url for url in self._found if url.startswith(BY_DNS)]
        yield self.urls()
        while names:
            problem = "; ".join(filter(None, await asyncio.gather(*map(self._look_up, names))))
            if problem and problem != self.problem:
                log.warning("keeping the replicas that are known", cause=problem)
            self.problem = problem
            yield self.urls()
            await asyncio.sleep(LOOKUP_SECONDS)

    async def _look_up(self, url: str) -> str:
        """A failure changes nothing: cluster DNS may itself be waiting for the scheduler."""
        parts = urlsplit(url.removeprefix(BY_DNS))
        try:
            found = await asyncio.get_running_loop().getaddrinfo(
                parts.hostname, None, type=socket.SOCK_STREAM
            )
        except (OSError, UnicodeError) as error:
            return f"cannot resolve {parts.hostname}: {error}"
        addresses = sorted({str(each[4][0]) for each in found})
        # With both families, each replica would be there twice.
        hosts = [each for each in addresses if ":" not in each] or [f"[{each}]" for each in addresses]
        self._found[url] = [parts._replace(netloc=f"{host}:{parts.port or 80}").geturl() for host in hosts]
        return ""


def _checked(flag: str, url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https", f"{BY_DNS}http") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if "@" in url:
        raise UserError(f"{flag}: a URL takes no user or password")
    if not usable:
        raise UserError(f"{flag}: expected http://HOST:PORT or {BY_DNS}http://NAME:PORT, found {url!r}")
    return url.rstrip("/")
