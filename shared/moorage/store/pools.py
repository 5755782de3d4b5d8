"""Pools of connections to Redis that follow the primary through a failover."""

import asyncio
import re
from abc import abstractmethod
from contextlib import suppress
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

from redis.asyncio import BlockingConnectionPool
from redis.asyncio.connection import AbstractConnection
from redis.asyncio.sentinel import SentinelConnectionPool
from redis.exceptions import ReadOnlyError, RedisError, ResponseError

ASK_SENTINEL_SECONDS = 0.5
REDIAL_SECONDS = 1
"""Both are well within `holds.settle`, so that everyone has moved before the new primary grants anything."""

_INFO_FIELD = re.compile(r"^(run_id|role):(\w+)", re.MULTILINE)


class _FollowingPool(BlockingConnectionPool):
    """While it is in use, it keeps asking where the primary is. No call waits for the answer.

    A primary that was replaced while it ran may keep its connections and take writes, and say nothing.
    Processes on either side would each have a watcher, and grant holds that the others cannot see.
    """

    _interval: ClassVar[float]
    _asking: asyncio.Task[None] | None = None

    async def get_connection(self, *arguments: Any, **options: Any) -> Any:
        if self._asking is None or self._asking.done():
            self._asking = asyncio.create_task(self._ask_again())
        return await super().get_connection(*arguments, **options)  # type: ignore[no-untyped-call]

    async def aclose(self) -> None:
        if self._asking:
            self._asking.cancel()
            await asyncio.wait([self._asking])
        await super().aclose()

    async def _ask_again(self) -> None:
        await asyncio.sleep(self._interval)
        with suppress(RedisError, OSError):
            await self._find_primary()

    @abstractmethod
    async def _find_primary(self) -> None:
        """Find the primary, and stop using connections that lead elsewhere."""


class SentinelPool(SentinelConnectionPool, _FollowingPool):  # type: ignore[misc]
    """Waits for a free connection, where Sentinel's own pool would fail the call."""

    _interval = ASK_SENTINEL_SECONDS

    async def _find_primary(self) -> None:
        await self.get_master_address()  # type: ignore[no-untyped-call]

    async def aclose(self) -> None:
        await super().aclose()
        for sentinel in self.sentinel_manager.sentinels:
            await sentinel.aclose()


class AddressPool(_FollowingPool):
    """Follows an address that moves to another server, which is how managed Redis fails over.

    Open connections stay with the old server, where a process that only reads never gets an error.
    The address may be a DNS name, a virtual IP or a proxy, so only a new connection shows where it leads.
    """

    _interval = REDIAL_SECONDS

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, redis_connect_func=self._identify_server)
        self._primary: str | None = None
        """The run id of the primary that the newest connection reached."""
        self._servers: WeakKeyDictionary[AbstractConnection, str] = WeakKeyDictionary()
        self._probe: AbstractConnection = self.make_connection()  # type: ignore[no-untyped-call]

    async def ensure_connection(self, connection: AbstractConnection) -> None:
        if connection.is_connected and self._servers.get(connection) != self._primary:
            await connection.disconnect(nowait=True)
        await super().ensure_connection(connection)

    async def _find_primary(self) -> None:
        try:
            await self._probe.connect()  # type: ignore[no-untyped-call]
        finally:
            await self._probe.disconnect(nowait=True)

    async def _identify_server(self, connection: AbstractConnection) -> None:
        await connection.on_connect()
        await connection.send_command("INFO", "server", "replication")
        try:
            info = dict(_INFO_FIELD.findall((await connection.read_response()).decode(errors="replace")))
        except ResponseError:
            info = {}  # The scripts refuse a server that denies INFO, and say why.
        server = info.get("run_id", "")
        if info.get("role") == "slave":
            if server == self._primary:  # If not, a stale DNS answer led here, and the others are right.
                self._primary = None
            raise ReadOnlyError("its address leads to a read-only replica, not to the primary")
        self._primary = self._servers[connection] = server
