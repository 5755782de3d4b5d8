"""The CPU time of some processes, read from the kernel to the nanosecond."""

import asyncio
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import psutil


class Meter:
    def __init__(self, pids):
        """`pids` is by name. A process's children count under its name."""
        self._families = {
            name: [pid, *(each.pid for each in psutil.Process(pid).children())] for name, pid in pids.items()
        }

    def read(self):
        """Seconds so far, by name."""
        return Counter({name: sum(map(_seconds, pids)) for name, pids in self._families.items()})

    @contextmanager
    def adding_to(self, total):
        before = self.read()
        yield
        total.update(self.read() - before)

    async def share(self, seconds):
        """The share of a core that each takes during so long."""
        used, started = Counter(), time.monotonic()
        with self.adding_to(used):
            await asyncio.sleep(seconds)
        return Counter({name: each / (time.monotonic() - started) for name, each in used.items()})


def _seconds(pid):
    return (
        sum(int(each.read_text().split()[0]) for each in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )
