"""Moorage over a large made-up cluster, beside an extender that does nothing."""

import json
import os
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from redis.asyncio import Redis

from moorage_cli.ports import free_port
from moorage_cli.processes import Command, serving
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import Stack, run_stack
from tests.bench.caller import caller
from tests.bench.cluster import Machine, machines
from tests.bench.meter import Meter


@dataclass
class Rig:
    fleet: list[Machine]
    stack: Stack
    redis: Redis
    feeder_url: str
    baseline_url: str
    seconds_to_ready: float

    async def feed(self, route, body=b""):
        async with caller(self.feeder_url) as call:
            await call(route, body)


@asynccontextmanager
async def run_program(module, *arguments):
    """One of this package's servers. Gives its URL."""
    async with run_metered(module, *arguments) as (url, _):
        yield url


@asynccontextmanager
async def run_metered(module, *arguments):
    port = free_port()
    url = f"http://127.0.0.1:{port}"

    async def listens():
        try:
            async with caller(url):
                return True
        except OSError:
            return False

    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-m", f"tests.bench.{module}", *map(str, (port, *arguments))]
    async with serving(Command(module, command, environment), listens) as process:
        yield url, Meter({module: process.pid})


@asynccontextmanager
async def run_rig(directory, nodes):
    async with AsyncExitStack() as cleanup:
        start = cleanup.enter_async_context
        feeder_url = await start(run_program("feeder", nodes))
        baseline_url = await start(run_program("bare_extender"))
        kubeconfig = {
            "clusters": [{"name": "feeder", "cluster": {"server": feeder_url}}],
            "contexts": [{"name": "feeder", "context": {"cluster": "feeder"}}],
            "current-context": "feeder",
        }
        (directory / "kubeconfig").write_text(json.dumps(kubeconfig))
        started = time.monotonic()
        stack = await start(run_stack(StackSettings(directory / "kubeconfig", log_directory=directory)))
        await stack.wait_ready(600)
        seconds = time.monotonic() - started
        redis = await start(Redis.from_url(stack.redis_url))
        yield Rig(machines(nodes), stack, redis, feeder_url, baseline_url, seconds)
