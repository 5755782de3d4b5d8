"""Long loops that let other tasks have their turn."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

T = TypeVar("T")

SLICE_SECONDS = 0.02


async def in_slices(items: Iterable[T]) -> AsyncIterator[T]:
    """The cluster may change between one item and the next."""
    resumed = time.monotonic()
    for item in items:
        yield item
        if time.monotonic() - resumed > SLICE_SECONDS:
            await asyncio.sleep(0)
            resumed = time.monotonic()
