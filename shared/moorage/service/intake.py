"""Limits on calls in progress, and on the memory that their bodies take.

When room runs out, the call that has waited longest for its client gives way. A new call is refused
only if the room is taken by calls that are being worked on. So a slow client harms nobody else.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NoReturn

from aiohttp import hdrs, web

MIB = 2**20

# 5,000 whole Node objects, with their images and managed fields, stay well below this.
LARGEST_BODY = 256 * MIB
LARGE_BODY = 4 * MIB
"""A pod and the names of 5,000 nodes are smaller."""
LARGE_ANSWER = MIB
"""The kernel takes a smaller one off our hands, even if nobody reads it."""

_GAVE_WAY = "other calls needed the room, and this one's body was the slowest to arrive"


@dataclass(frozen=True)
class Limits:
    calls: int = 1024
    connections: int = 8192
    """open-local's driver keeps one from each node."""
    body_bytes: int = 384 * MIB
    """The most bytes that the bodies of all calls in progress may have together."""
    kept_for_small_bodies: int = 64 * MIB
    client_seconds: float = 30
    """How long a client may take to send a body, or to take an answer."""


class Intake:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.calls: set[Call] = set()
        self.waiting: dict[Call, float] = {}
        """The calls that wait for their clients, longest first, and since when."""
        self.body_bytes = 0

    def admit(self, request: web.Request) -> "Call":
        """Begin a call, which the caller has to end. Raises 503 if there are too many."""
        if len(self.calls) >= self.limits.calls:
            if not self.waiting:
                raise _busy(f"{self.limits.calls} calls are in progress")
            next(iter(self.waiting)).cut_short(_GAVE_WAY)
        call = request[_CALL] = Call(self)
        self.calls.add(call)
        return call

    async def end_overdue_calls(self) -> NoReturn:
        """One loop costs a call less than a timer of its own would."""
        seconds = self.limits.client_seconds
        while True:
            await asyncio.sleep(min(1, seconds))
            overdue = time.monotonic() - seconds
            for call in [call for call, since in self.waiting.items() if since < overdue]:
                call.cut_short(f"the body did not arrive within {seconds:g}s")


class Call:
    __slots__ = ("_cut_short", "_intake", "_size", "_task")

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._size = 0
        self._task: asyncio.Task[object] | None = None
        self._cut_short = ""

    def end(self) -> None:
        self._intake.calls.discard(self)
        self._intake.body_bytes -= self._size
        self._size = 0

    def cut_short(self, cause: str) -> None:
        """End its wait for the client."""
        assert self._task is not None
        del self._intake.waiting[self]
        self._cut_short = cause
        self._task.cancel()
        self.end()

    def take(self, size: int) -> None:
        """Count so many more bytes of this call's body. Raises 413 or 503."""
        intake, limits = self._intake, self._intake.limits
        self._size += size
        intake.body_bytes += size
        _check_size(self._size)
        room = limits.body_bytes - (limits.kept_for_small_bodies if self._size >= LARGE_BODY else 0)
        while intake.body_bytes > room:
            slowest = next((each for each in intake.waiting if each._size), self)
            if slowest is self:
                raise _busy(f"the bodies of calls in progress take {room // MIB} MiB")
            slowest.cut_short(_GAVE_WAY)

    async def wait_for_client(self, transfer: Awaitable[None]) -> None:
        """Wait for a transfer. Raises 408 if the client is too slow, or 400 if it is gone."""
        task = self._task = asyncio.current_task()
        self._intake.waiting[self] = time.monotonic()
        try:
            await transfer
        except asyncio.CancelledError:
            if task and self._cut_short and not task.uncancel():
                raise web.HTTPRequestTimeout(text=f"{self._cut_short}\n") from None
            raise
        except (OSError, web.RequestPayloadError):
            raise web.HTTPBadRequest(text="the transfer broke off\n") from None
        finally:
            self._intake.waiting.pop(self, None)

    async def send(self, request: web.Request, answer: web.StreamResponse) -> web.StreamResponse:
        """A large answer goes out while the call still counts, in pieces so that it is not copied."""
        body = getattr(answer, "body", None)
        if not isinstance(body, bytes) or len(body) < LARGE_ANSWER:
            return answer
        stream = web.StreamResponse(status=answer.status, headers=answer.headers)
        stream.content_length = len(body)
        if answer.keep_alive is False:
            stream.force_close()

        async def write() -> None:
            await stream.prepare(request)
            for start in range(0, len(body), LARGE_ANSWER):
                await stream.write(memoryview(body)[start : start + LARGE_ANSWER])

        try:
            await self.wait_for_client(write())
        except web.HTTPException:
            if request.transport:  # It is too late for a status.
                request.transport.abort()
        return stream


_CALL = web.RequestKey("call", Call)


async def read_body(request: web.Request) -> bytes:
    """Raises the HTTP error of any limit."""
    if request.content.is_eof() and hdrs.CONTENT_ENCODING not in request.headers:
        body = request.content.read_nowait()
        request[_CALL].take(len(body))
        return body
    chunks: list[bytes] = []
    try:
        await stream_body(request, chunks.append)
        return b"".join(chunks)
    finally:
        chunks.clear()  # A refusal's traceback would keep them while the connection lingers.


async def stream_body(request: web.Request, keep: Callable[[bytes], object]) -> None:
    """Raises the HTTP error of any limit."""
    _check_size(request.content_length or 0)
    if request.headers.get(hdrs.CONTENT_ENCODING, "identity") != "identity":
        raise web.HTTPUnsupportedMediaType(text="send the body uncompressed\n")
    call = request[_CALL]

    async def receive() -> None:
        while chunk := await request.content.readany():
            call.take(len(chunk))
            keep(chunk)
            del chunk  # Nor may a traceback keep this one.

    await call.wait_for_client(receive())


async def drop_body(request: web.Request) -> None:
    """Read a body of any size and keep nothing, so that the connection can be used again."""

    async def receive() -> None:
        while await request.content.readany():
            pass

    await request[_CALL].wait_for_client(receive())


def too_large(cause: str) -> web.HTTPException:
    return web.HTTPRequestEntityTooLarge(LARGEST_BODY, 0, text=f"{cause}\n")


def _check_size(size: int) -> None:
    if size > LARGEST_BODY:
        raise too_large(f"the body is over {LARGEST_BODY // MIB} MiB")


def _busy(cause: str) -> web.HTTPException:
    return web.HTTPServiceUnavailable(text=f"too busy: {cause}\n")
