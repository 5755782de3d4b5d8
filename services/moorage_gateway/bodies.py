"""Reads large bodies in another process.

Decoding holds the interpreter for about a second per gigabyte, and Volcano gives the small calls
behind it 100 ms. So a large body is streamed to a file in memory, which a helper process maps.
"""

import asyncio
import mmap
import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Self, TypeVar

from aiohttp import web

from moorage.kube.objects.meta import MALFORMED
from moorage_gateway.reading import check_size, reading

T = TypeVar("T")
Reader = Callable[[bytes | memoryview], T]

LARGE_BODY = 4 * 2**20


class Bodies:
    def __init__(self) -> None:
        self._pool = _start_helper()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    async def read(self, request: web.Request, reader: Reader[T]) -> T:
        """Raises 400 with the cause, or 413."""
        if request.content_length is not None and request.content_length < LARGE_BODY:
            body = await request.content.read()
            with reading("request"):
                return reader(body)
        check_size(request.content_length)
        with _memory_file() as (file, path):
            async for chunk in request.content.iter_any():
                file.write(chunk)
                check_size(file.tell())
            file.flush()
            pool = self._pool
            try:
                with reading("request"):
                    return await asyncio.wrap_future(pool.submit(_read_file, reader, path))
            except BrokenProcessPool:
                if pool is self._pool:
                    self._pool = _start_helper()
                raise web.HTTPServiceUnavailable(text="the process that reads large bodies died\n") from None


async def drain(request: web.Request) -> None:
    """Read a body and keep nothing, so that the connection can be used again."""
    async for _ in request.content.iter_any():
        pass


@contextmanager
def _memory_file() -> Iterator[tuple[IO[bytes], str]]:
    if hasattr(os, "memfd_create"):  # It needs no writable directory, which a container may lack.
        with os.fdopen(os.memfd_create("body"), "wb") as file:
            yield file, f"/proc/{os.getpid()}/fd/{file.fileno()}"
    else:
        with tempfile.NamedTemporaryFile() as named:
            yield named, named.name


def _read_file(reader: Reader[T], path: str) -> T:
    with Path(path).open("rb") as file:
        is_empty = os.fstat(file.fileno()).st_size == 0
        body = b"" if is_empty else memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    try:
        return reader(body)
    except MALFORMED as error:
        raise (error if isinstance(error, RecursionError) else ValueError(str(error))) from None


def _start_helper() -> ProcessPoolExecutor:
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=_live_as_long_as_parent)
    pool.submit(_load_readers)  # Starting takes longer than a scheduler would wait.
    return pool


def _load_readers() -> None:
    import moorage_gateway.volcano.predicates  # noqa: F401


def _live_as_long_as_parent() -> None:
    def exit_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
