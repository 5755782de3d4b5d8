"""Repeats a pass over a replica, so that the work follows changes and a quiet cluster costs little."""

import asyncio
import time
import types
from collections.abc import Callable, Coroutine, Generator
from typing import Any, NoReturn

from moorage.store.replica import Replica

REST_FACTOR = 20
"""A pass rests for this many times its CPU time, and for at most this many pauses."""
QUIET_FACTOR = 500
"""The same while nothing changes. Passes are then only for what comes with time, and for failed writes."""
QUIET_SECONDS = (0.5, 30)
"""The least and the most time between such passes."""


async def repeat(
    replica: Replica,
    step: Callable[[], Coroutine[Any, Any, object]],
    pause: float,
    rest_factor: float = REST_FACTOR,
) -> NoReturn:
    """`pause` is the least time between passes."""
    seen, changed_at = None, 0.0
    while True:
        started = time.monotonic()
        if seen != (seen := replica.version):
            changed_at = started
        cost = await _cpu_seconds(step())
        # What comes with time mostly comes soon after a change, so the passes thin out gradually.
        quiet = min(QUIET_FACTOR * cost, (started - changed_at) / 2, QUIET_SECONDS[1])
        due = time.monotonic() + max(quiet, QUIET_SECONDS[0])
        await asyncio.sleep(max(pause, cost, rest_factor * min(cost, pause)))
        while replica.version == seen and time.monotonic() < due:
            await replica.changed(due - time.monotonic())


@types.coroutine
def _cpu_seconds(work: Coroutine[Any, Any, object]) -> Generator[Any, Any, float]:
    """Run a coroutine, and give its own CPU time. What other tasks do while it waits is left out."""
    used, value = 0.0, None
    resume: Callable[[Any], Any] = work.send
    while True:
        started = time.thread_time()
        try:
            awaited = resume(value)
        except StopIteration:
            return used + time.thread_time() - started
        used += time.thread_time() - started
        try:
            resume, value = work.send, (yield awaited)
        except BaseException as error:
            resume, value = work.throw, error
