"""Child processes that never outlive this one."""

import asyncio
import ctypes
import os
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from moorage_cli.errors import StartError, WaitTimeoutError
from moorage_cli.waiting import wait_until

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


@dataclass(frozen=True)
class Command:
    """How to run one child. Without a `log` file it shares our output."""

    name: str
    arguments: Sequence[str | Path]
    environment: Mapping[str, str]
    log: Path | None = None
    grace_seconds: float = 0  # From SIGTERM to SIGKILL. Most children have nothing worth saving.

    def last_words(self) -> str:
        """Return the end of the log, as a suffix for an error message."""
        lines = self.log.read_text(errors="replace").strip().splitlines() if self.log else []
        return f": {lines[-1]}" if lines else ""


@asynccontextmanager
async def running(command: Command) -> AsyncIterator[asyncio.subprocess.Process]:
    """Run a child for the length of the block. Call it from the main thread: the child dies with it."""
    with ExitStack() as files:
        log = files.enter_context(command.log.open("ab")) if command.log else None
        process = await asyncio.create_subprocess_exec(
            *command.arguments,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=dict(command.environment),
            # Ctrl-C then reaches us alone, and we stop the children in order.
            start_new_session=True,
            preexec_fn=partial(_die_with, os.getpid()),
        )
    try:
        yield process
    finally:
        await _stop(process, command.grace_seconds)


@asynccontextmanager
async def serving(
    command: Command, is_ready: Callable[[], Awaitable[bool]]
) -> AsyncIterator[asyncio.subprocess.Process]:
    """Run a server for the length of the block, which begins once the server is ready."""
    async with running(command) as process:
        await wait_until_ready(command, process, is_ready)
        yield process


async def wait_until_ready(
    command: Command, process: asyncio.subprocess.Process, is_ready: Callable[[], Awaitable[bool]]
) -> None:
    async def has_started() -> bool:
        if process.returncode is not None:
            raise StartError(f"{command.name} exited with code {process.returncode}{command.last_words()}")
        return await is_ready()

    try:
        await wait_until(has_started, f"{command.name} to start", timeout=120, interval=0.05)
    except WaitTimeoutError as error:
        raise StartError(f"{error}{command.last_words()}") from error


def _die_with(parent: int) -> None:
    """Runs in the child, before exec. No handler of ours can clean up after a `kill -9`; the kernel can."""
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(1)


async def _stop(process: asyncio.subprocess.Process, grace_seconds: float) -> None:
    try:
        if grace_seconds:
            _send(process, signal.SIGTERM)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), grace_seconds)
    finally:
        _send(process, signal.SIGKILL)
        await process.wait()


def _send(process: asyncio.subprocess.Process, signal_number: int) -> None:
    # Not `send_signal`: it reaps a child that has just died, behind the back of asyncio's own waiter.
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.kill(process.pid, signal_number)
