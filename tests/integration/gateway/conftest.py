"""Services that are started one by one, so that none is restarted."""

import json
import os
import sys
from contextlib import AsyncExitStack

import aiohttp
import pytest

from moorage_cli.ports import free_port
from moorage_cli.processes import Command, running
from moorage_cli.waiting import wait_until
from tests.e2e.builders import five_three_two
from tests.running import write_cluster
from tests.world import deployment, node, pod_manifest

CLUSTER = [node("a1"), node("b1"), node("c1"), *deployment(10), five_three_two()]
NAMES = ("gateway", "filter", "filter-2", "prioritize", "queue-policy", "watcher", "watcher-2")


class Services:
    """A name that ends in -2 is a second replica. `gateway-2` is a relay, if a test starts it."""

    def __init__(self, cleanup, session, directory, redis_url):
        self._cleanup, self._directory, self._redis_url = cleanup, directory, redis_url
        self.session = session
        self.urls = {name: f"http://127.0.0.1:{free_port()}" for name in (*NAMES, "gateway-2")}
        self.processes = {}
        self.configure({})
        self._flags = {
            "gateway": [f"--{name.removesuffix('-2')}-url={self.urls[name]}" for name in NAMES[1:5]],
            "gateway-2": [f"--upstream-url={self.urls['gateway']}"],
            **{name: [f"--cluster={self.load()}"] for name in ("watcher", "watcher-2")},
        }

    def configure(self, config):
        (self._directory / "config.json").write_text(json.dumps(config))

    def load(self, *more):
        return write_cluster(self._directory, [*CLUSTER, *more])

    async def start(self, *names, flags=(), **variables):
        for name in names:
            arguments = [
                *(sys.executable, "-m", "moorage_cli", name.removesuffix("-2")),
                f"--port={self.urls[name].rpartition(':')[2]}",
                f"--config={self._directory / 'config.json'}",
                *self._flags.get(name, []),
                *flags,
            ]
            environment = {**os.environ, "MOORAGE_REDIS_URL": self._redis_url, **variables}
            command = Command(name, arguments, environment, self._directory / f"{name}.log")
            self.processes[name] = await self._cleanup.enter_async_context(running(command))

    async def kill(self, *names):
        for name in names:
            self.processes[name].kill()
            await self.processes[name].wait()

    async def until_readyz(self, name, status, text=""):
        await self.until_get(name, "readyz", status, text)

    async def until_get(self, name, route, status, text=""):
        async def matches():
            try:
                async with self.session.get(f"{self.urls[name]}/{route}") as response:
                    return response.status == status and text in await response.text()
            except aiohttp.ClientError:
                return False

        await wait_until(matches, f"{name} to answer {status} {text} on {route}")

    async def post(self, verb, name, namespace="default", spec=None, to="gateway", **options):
        made = pod_manifest(name, **options)
        made["metadata"]["namespace"] = namespace
        made["spec"] |= spec or {}
        body = {"Pod": made, "NodeNames": ["a1", "b1", "c1"], "NodeNameToMetaVictims": {"a1": {}}}
        return await self.send(f"scheduler/{verb}", to, json=body)

    async def send(self, route, to="gateway", **body):
        async with self.session.post(f"{self.urls[to]}/{route}", **body) as response:
            return await response.json() if response.ok else response.status

    async def offer(self, name, **options):
        return (await self.post("predicates", name, **options))["NodeNames"]


@pytest.fixture
async def services(tmp_path, redis_url):
    async with AsyncExitStack() as cleanup, aiohttp.ClientSession() as session:
        yield Services(cleanup, session, tmp_path, redis_url)
