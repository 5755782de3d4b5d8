"""What every install and uninstall shares."""

import sys
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any

from moorage.printable import printable
from moorage_cli.signals import run_until_signal


@dataclass(frozen=True)
class Run:
    dry_run: bool
    wait: bool
    timeout: float


def say(message: str) -> None:
    """Print to standard error, since standard output is for the diff."""
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


class Notice:
    """A problem of a loop, which is said once and not in each pass."""

    def __init__(self) -> None:
        self._last = ""

    def show(self, problem: str) -> None:
        if problem and problem != self._last:
            say(problem)
        self._last = problem


def run_to_the_end(work: Coroutine[Any, Any, None]) -> None:
    """A signal cancels the work, which lets it roll back."""
    if number := run_until_signal(work):
        sys.exit(128 + number)
