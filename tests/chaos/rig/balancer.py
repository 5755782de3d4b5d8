"""Stands in for the gateway's Service: each new connection goes to one of the endpoints."""

import asyncio
from contextlib import asynccontextmanager, closing, suppress
from itertools import count

from moorage_cli.ports import LOOPBACK, free_port


class Balancer:
    """As with kube-proxy, a connection stays with its endpoint after that has been taken out."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.endpoints = set()
        self._turns = count()
        self._connections = set()
        self._is_serving = False

    @asynccontextmanager
    async def serving(self):
        with closing(await asyncio.start_server(self._accept, LOOPBACK, self.port)):
            self._is_serving = True
            try:
                yield self
            finally:
                self._is_serving = False
                for connection in self._connections:
                    connection.cancel()
                await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader, writer):
        if not self._is_serving:  # It was accepted just before the end, and must not outlast it.
            writer.close()
            return
        connection = asyncio.create_task(self._connect(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _connect(self, from_client, to_client):
        with closing(to_client), suppress(OSError):
            port = sorted(self.endpoints)[next(self._turns) % len(self.endpoints)]
            from_server, to_server = await asyncio.open_connection(LOOPBACK, port)
            await asyncio.gather(_copy(from_client, to_server), _copy(from_server, to_client))


async def _copy(reader, writer):
    with closing(writer), suppress(OSError):
        while chunk := await reader.read(1 << 16):
            writer.write(chunk)
            await writer.drain()
