"""Reads large bodies in another process.

Decoding holds the interpreter for about a second per gigabyte, and Volcano gives the small calls
behind it 100 ms. So a large body is streamed to a file in memory, which a helper process maps.
The helper has a cap on its memory, so no body can take the gateway down.
"""

import asyncio
import mmap
import multiprocessing
import os
import resource
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Self, TypeVar

from aiohttp import web

from moorage.cluster.reading.meta import MALFORMED
from moorage.service.intake import LARGE_BODY, MIB, read_body, stream_body, too_large
from moorage_gateway.reading import reading

T = TypeVar("T")
R = TypeVar("R")
Reader = Callable[[bytes | memoryview], T]

DECODING_BYTES = 192 * MIB


class Bodies:
    def __init__(self) -> None:
        self._pool = _start_helper()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    async def read(self, request: web.Request, reader: Reader[T], *, keeps_views: bool = False) -> T:
        """Read and decode a request's body. Raises 400 with the cause, or the error of a limit.

        A result that keeps views of the body cannot cross from the helper. Then the helper only shows
        that the body can be decoded within its cap, and this process decodes it again.
        """
        if request.content_length is not None and request.content_length < LARGE_BODY:
            body = await read_body(request)
            with reading("request"):
                return reader(body)
        with _memory_file() as (file, path):
            await stream_body(request, file.write)
            file.flush()
            with reading("request"):
                if file.tell() >= LARGE_BODY:
                    if not keeps_views:
                        return await self._in_helper(_read_file, reader, path)
                    if cause := await self._in_helper(_fault_in_file, reader, path):
                        raise web.HTTPBadRequest(text=cause)
                return reader(_mapped(path))

    async def _in_helper(self, job: Callable[[Reader[T], str], R], reader: Reader[T], path: str) -> R:
        pool = self._pool
        try:
            return await asyncio.wrap_future(pool.submit(job, reader, path))
        except MemoryError:
            raise too_large(f"decoding the body takes over {DECODING_BYTES // MIB} MiB") from None
        except BrokenProcessPool:
            if pool is self._pool:
                self._pool = _start_helper()
            raise web.HTTPServiceUnavailable(text="the process that reads large bodies died\n") from None


@contextmanager
def _memory_file() -> Iterator[tuple[IO[bytes], str]]:
    if hasattr(os, "memfd_create"):  # It needs no writable directory, which a container may lack.
        with os.fdopen(os.memfd_create("body"), "wb") as file:
            yield file, f"/proc/{os.getpid()}/fd/{file.fileno()}"
    else:
        with tempfile.NamedTemporaryFile() as named:
            yield named, named.name


def _mapped(path: str) -> bytes | memoryview:
    with Path(path).open("rb") as file:
        is_empty = os.fstat(file.fileno()).st_size == 0
        return b"" if is_empty else memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _read_file(reader: Reader[T], path: str) -> T:
    """Decode a spooled body. Errors are made anew: their tracebacks would keep the body in memory."""
    failure: Exception
    try:
        return reader(_mapped(path))
    except (MemoryError, RecursionError) as error:
        failure = type(error)()
    except MALFORMED as error:
        failure = ValueError(str(error))
    raise failure


def _fault_in_file(reader: Reader[T], path: str) -> str | None:
    try:
        _read_file(reader, path)
    except web.HTTPBadRequest as refusal:
        return refusal.text
    return None


def _start_helper() -> ProcessPoolExecutor:
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=_live_as_long_as_parent)
    pool.submit(_prepare)  # Starting takes longer than a scheduler would wait.
    return pool


def _prepare() -> None:
    import moorage_gateway.kube_scheduler.wire
    import moorage_gateway.volcano.predicates  # noqa: F401

    # A body of tiny values takes fifty times its size once decoded. The mapped file does not count.
    with suppress(OSError, ValueError):  # Not Linux, or a lower cap is in force.
        in_use = int(Path("/proc/self/statm").read_text().split()[5]) * mmap.PAGESIZE
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (in_use + DECODING_BYTES, hard))


def _live_as_long_as_parent() -> None:
    def exit_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
