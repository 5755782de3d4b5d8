"""Runs the `moorage` command as a user would, and watches what it starts."""

import json
import os
import re
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import psutil

from moorage_cli.processes import Command, running
from moorage_cli.waiting import wait_until

MOORAGE = Path(sys.executable).with_name("moorage")
CHECKOUT = Path(__file__).parents[2]


class Launched:
    def __init__(self, process, log):
        self.process = process
        self._log = log

    @property
    def output(self):
        return self._log.read_text()

    async def printed(self, pattern, timeout=120):
        """Wait until the output matches, and return the pattern's last group, or all that it matched."""

        async def search():
            exited = self.process.returncode is not None
            match = re.search(pattern, self.output)
            assert match or not exited, f"exited with {self.process.returncode}:\n{self.output}"
            return match

        match = await wait_until(search, f"{pattern!r} in {self._log}", timeout=timeout)
        return match[match.lastindex or 0]

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def child(self, word):
        """Return the first child with this word on its command line, such as "filter" or "redis-server"."""
        for child in filter(is_alive, self.children()):
            if word in (Path(part).name for argument in child.cmdline() for part in argument.split()):
                return child
        return None


@asynccontextmanager
async def launch(directory, *arguments, program=MOORAGE, **variables):
    """Run a command in `directory`, which also takes its output and its temporary files."""
    environment = {**os.environ, "TMPDIR": str(directory), **variables}
    environment.pop("PYTHONPATH", None)
    log = directory / f"{arguments[0]}.log"
    in_directory = ["sh", "-c", 'cd "$0" && exec "$@"', directory]
    command = Command("moorage", [*in_directory, program, *arguments], environment, log, grace_seconds=30)
    async with running(command) as process:
        yield Launched(process, log)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def wait_until_gone(processes):
    async def are_gone():
        return not any(map(is_alive, processes))

    await wait_until(are_gone, f"the end of {processes}", timeout=10)


async def offered_nodes(gateway_url):
    """Send the example's filter request, and return the nodes that pass, or None if Moorage cannot say."""
    body = json.loads((CHECKOUT / "examples/filter.json").read_text())
    try:
        async with aiohttp.request(
            "POST", f"{gateway_url}/scheduler/predicates?dryRun=true", json=body
        ) as answer:
            assert answer.status == 200
            return (await answer.json()).get("NodeNames")
    except aiohttp.ClientConnectionError:
        return None
