"""A bare HTTP client, so that the load takes little from what is being measured."""

import asyncio
import time
from contextlib import asynccontextmanager, closing


@asynccontextmanager
async def caller(url):
    """Gives `call(route, *body_parts)`, which returns the answer and its milliseconds."""
    reader, writer = await asyncio.open_connection("127.0.0.1", url.rpartition(":")[2], limit=1 << 24)

    async def call(route, *parts):
        started = time.perf_counter()
        head = f"POST /{route} HTTP/1.1\r\nHost: x\r\nContent-Length: {sum(map(len, parts))}\r\n\r\n"
        writer.writelines([head.encode(), *parts])
        headers = await reader.readuntil(b"\r\n\r\n")
        assert headers.startswith(b"HTTP/1.1 200"), headers
        body = await reader.readexactly(int(headers.partition(b"Content-Length: ")[2].partition(b"\r")[0]))
        return body, (time.perf_counter() - started) * 1000

    with closing(writer):
        yield call
