"""Stamps that order the tries of a call."""

import time


class Stamps:
    """Each try gets a later stamp, so a replica that stalled cannot overwrite the answer that was given."""

    def __init__(self) -> None:
        self._last = 0

    def next(self) -> int:
        self._last = max(self._last + 1, time.time_ns() // 1000)
        return self._last
