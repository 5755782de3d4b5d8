"""Keeps child processes running."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import structlog

from moorage.backoff import Backoff
from moorage_cli.errors import BAD_INPUT
from moorage_cli.processes import Command, running

_CANNOT_EXECUTE = 126  # As in a shell.

_FIRST_DELAY_SECONDS = 0.2
_LONGEST_DELAY_SECONDS = 10.0

log = structlog.get_logger()


class Child:
    """A command that is started again whenever it exits."""

    def __init__(self, command: Command) -> None:
        self.command = command
        self.pid: int | None = None
        self.exit_codes: list[int] = []

    async def keep_running(self) -> None:
        backoff = Backoff(_FIRST_DELAY_SECONDS, _LONGEST_DELAY_SECONDS)
        while True:
            started = time.monotonic()
            code = await self._run_once()
            self.exit_codes = [*self.exit_codes[-9:], code]
            if time.monotonic() - started > _LONGEST_DELAY_SECONDS:
                backoff.reset()
            if code != BAD_INPUT:  # The child has said what is wrong.
                log.warning("child exited and will be restarted", child=self.command.name, code=code)
            await backoff.sleep()

    async def _run_once(self) -> int:
        try:
            async with running(self.command) as process:
                self.pid = process.pid
                return await process.wait()
        except OSError as error:
            log.error("cannot start child", child=self.command.name, cause=str(error))
            return _CANNOT_EXECUTE
        finally:
            self.pid = None


@asynccontextmanager
async def supervising(children: Sequence[Child]) -> AsyncIterator[None]:
    """Keep the children running for the length of the block, then stop them all at once."""
    tasks = [asyncio.create_task(child.keep_running()) for child in children]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
