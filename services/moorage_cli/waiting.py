"""Waiting on a condition, with a timeout that says what never happened."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from moorage_cli.errors import WaitTimeoutError

T = TypeVar("T")


async def wait_until(
    probe: Callable[[], Awaitable[T | None]], what: str, *, timeout: float = 60, interval: float = 0.1
) -> T:
    """Call `probe` until its result is true, and return that result."""
    deadline = time.monotonic() + timeout
    while not (result := await probe()):
        if time.monotonic() > deadline:
            raise WaitTimeoutError(f"waited {timeout:g} s for {what}")
        await asyncio.sleep(interval)
    return result
