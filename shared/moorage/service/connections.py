"""The limit on open connections. Those that were used longest ago are closed, and no new one is refused."""

import asyncio
import resource
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import structlog
from aiohttp import web

log = structlog.get_logger()

CHECK_SECONDS = 0.25


class Connections:
    def __init__(self, most: int) -> None:
        # The rest is for connections that arrive between two checks, and for the service's own.
        self._most = min(most, _allow_open_files(2 * most) // 2)
        self._last_used: dict[web.RequestHandler, float] = {}

    def note_use(self, connection: web.RequestHandler, now: float) -> None:
        """`now` is by `time.perf_counter`."""
        self._last_used[connection] = now

    async def limit(self, servers: Sequence[web.Server]) -> NoReturn:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            now, known = time.perf_counter(), self._last_used
            connections = (each for server in servers for each in server.connections if each.transport)
            self._last_used = {each: known.get(each, now) for each in connections}
            if (excess := len(self._last_used) - self._most) > 0:
                log.warning("closing the longest idle connections", count=excess, limit=self._most)
                for connection in sorted(self._last_used, key=self._last_used.__getitem__)[:excess]:
                    if connection.transport:
                        connection.transport.abort()


def _allow_open_files(wanted: int) -> int:
    """Raise the limit on open files, which is often 1,024, and return the new one."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    with suppress(ValueError, OSError):
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
