"""An exponential backoff for each write that the API server rejects."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import NamedTuple

FIRST_DELAY_SECONDS = 1
MAX_DELAY_SECONDS = 30
FORGET_SECONDS = 600
"""A write that is not tried again for this long is no longer wanted. Its object may be gone."""


class _Rejection(NamedTuple):
    at: float
    delay: float
    cause: str


class RejectedWrites:
    def __init__(self) -> None:
        self._oldest_first: OrderedDict[Hashable, _Rejection] = OrderedDict()

    def is_due(self, write: Hashable, now: float) -> bool:
        last = self._oldest_first.get(write)
        return last is None or now >= last.at + last.delay

    def cause(self, write: Hashable) -> str:
        last = self._oldest_first.get(write)
        return last.cause if last else ""

    def record(self, write: Hashable, cause: str, now: float) -> bool:
        """Double the write's delay. Returns whether the cause is new, and so worth a line in the log."""
        last = self._oldest_first.pop(write, None)
        delay = min(2 * last.delay, MAX_DELAY_SECONDS) if last else FIRST_DELAY_SECONDS
        self._oldest_first[write] = _Rejection(now, delay, cause)
        while now - next(iter(self._oldest_first.values())).at > FORGET_SECONDS:
            self._oldest_first.popitem(last=False)
        return last is None or last.cause != cause

    def forget(self, write: Hashable) -> None:
        self._oldest_first.pop(write, None)
