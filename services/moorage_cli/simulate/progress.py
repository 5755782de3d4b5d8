"""Progress as plain lines, which read as well in a CI log as on a terminal."""

import time
from typing import TextIO

from moorage.printable import printable

_DETAIL_SECONDS = 3


class Progress:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._started = self._printed = time.monotonic()

    def step(self, text: str) -> None:
        self._print(f"{text} ...")

    def detail(self, text: str) -> None:
        """Printed only if the step has been silent for a while."""
        if time.monotonic() - self._printed >= _DETAIL_SECONDS:
            self._print(f"  {text}")

    def _print(self, text: str) -> None:
        self._printed = time.monotonic()
        print(f"{self._printed - self._started:4.0f} s  {printable(text)}", file=self._stream, flush=True)
