import asyncio
import time
from contextlib import closing
from urllib.parse import urlsplit

from moorage_cli.sandbox.delay_proxy import DelayProxy

DELAY = 0.3


async def test_each_answer_is_late_but_delays_do_not_add_up(redis_url):
    proxy = DelayProxy(urlsplit(redis_url).port, DELAY)
    async with proxy.serving():
        reader, writer = await asyncio.open_connection("127.0.0.1", proxy.port)
        with closing(writer):
            writer.write(f"AUTH {urlsplit(redis_url).password}\r\n".encode())
            await reader.readline()
            started = time.monotonic()
            for _ in range(10):
                writer.write(b"INCR count\r\n")
                await asyncio.sleep(0.01)  # Apart, so that each answer is a chunk of its own.
            answers = [(await reader.readline(), time.monotonic() - started) for _ in range(10)]

    assert [answer for answer, _ in answers] == [b":%d\r\n" % number for number in range(1, 11)]
    assert all(DELAY <= seconds < 5 * DELAY for _, seconds in answers)
