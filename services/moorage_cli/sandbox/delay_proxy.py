"""A TCP proxy that makes a server's answers arrive late, as they do from a distant or busy API server."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress

from moorage_cli.ports import LOOPBACK, free_port

_CHUNK_BYTES = 1 << 16


class DelayProxy:
    """Passes bytes through untouched, so TLS still ends at the server. `delay` may change at any time."""

    def __init__(self, target_port: int, delay: float) -> None:
        self.port = free_port()
        self.delay = delay
        self._target_port = target_port
        self._connections: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        with closing(await asyncio.start_server(self._accept, LOOPBACK, self.port)):
            try:
                yield
            finally:
                await self.disconnect_all()

    async def disconnect_all(self) -> None:
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._connect(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _connect(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with closing(to_client), suppress(OSError):
            from_server, to_server = await asyncio.open_connection(LOOPBACK, self._target_port)
            with closing(to_server):
                await asyncio.gather(
                    _relay(from_client, to_server, lambda: 0),
                    _relay(from_server, to_client, lambda: self.delay),
                )


async def _relay(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: Callable[[], float]
) -> None:
    """Copy until the end of the stream. Reading goes on while chunks wait, so delays do not add up."""
    chunks: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def deliver() -> None:
        with closing(writer), suppress(OSError):
            while True:
                due, chunk = await chunks.get()
                await asyncio.sleep(due - time.monotonic())
                if not chunk:
                    return
                writer.write(chunk)
                await writer.drain()

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(deliver())
        with suppress(OSError):
            while chunk := await reader.read(_CHUNK_BYTES):
                chunks.put_nowait((time.monotonic() + delay(), chunk))
        chunks.put_nowait((time.monotonic() + delay(), b""))
