"""Delays between retries."""

import asyncio
import random


class Backoff:
    """Doubles up to a limit. Jitter keeps replicas from retrying in step."""

    def __init__(self, first: float, longest: float) -> None:
        self._first = self._next = first
        self._longest = longest

    def reset(self) -> None:
        self._next = self._first

    async def sleep(self) -> None:
        delay, self._next = self._next, min(2 * self._next, self._longest)
        await asyncio.sleep(delay * random.uniform(0.75, 1.0))
