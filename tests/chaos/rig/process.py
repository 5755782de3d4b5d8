"""A server that can be killed, paused and started again."""

import signal
from contextlib import AsyncExitStack, contextmanager

from moorage_cli.processes import running, wait_until_ready


class Process:
    """Nothing restarts it unasked, so one that dies by itself shows."""

    def __init__(self, command, is_ready):
        self.name = command.name
        self.command = command
        self._is_ready = is_ready
        self._child = None
        self._life = AsyncExitStack()

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.kill()

    @property
    def pid(self):
        return self._child.pid

    @property
    def is_running(self):
        return self._child is not None and self._child.returncode is None

    def log(self):
        return self.command.log.read_text(errors="replace")

    async def start(self):
        self._child = await self._life.enter_async_context(running(self.command))

    async def wait_ready(self):
        await wait_until_ready(self.command, self._child, self._is_ready)

    async def kill(self):
        if self.is_running:
            self._child.kill()
            await self._child.wait()
        await self._life.aclose()

    async def terminate(self):
        """Return its exit code."""
        self._child.terminate()
        code = await self._child.wait()
        await self._life.aclose()
        return code

    @contextmanager
    def paused(self):
        self._child.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._child.send_signal(signal.SIGCONT)
