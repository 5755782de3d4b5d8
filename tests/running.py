"""The real services on a cluster file, for tests that speak HTTP to the gateway."""

import json
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
from redis.asyncio import Redis

from moorage.features.registry import GRANT_KINDS
from moorage.store.client import Store
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import run_stack
from moorage_cli.waiting import wait_until
from tests.e2e.builders import manifest
from tests.metrics import metric

FIXTURES = Path(__file__).parent / "fixtures"


class Running:
    def __init__(self, stack, session, redis, directory):
        self.stack, self.session, self.redis, self.directory = stack, session, redis, directory
        self._loads = 0

    async def post(self, route, body, **options):
        """The status, and the answer: decoded if it is JSON."""
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        async with self.session.post(self.stack.gateway_url + route, data=data, **options) as response:
            is_json = response.content_type == "application/json"
            return response.status, await (response.json() if is_json else response.text())

    async def ask(self, route, body, **options):
        status, answer = await self.post(route, body, **options)
        assert status == 200, answer
        return answer

    async def get(self, route, service="gateway"):
        async with self.session.get(self.stack.urls[service] + route) as response:
            return response.status, await response.text()

    async def load(self, *manifests):
        """Replace the cluster, and return once every worker has it."""
        self._loads += 1
        marker = manifest("apps/v1", "Deployment", f"load-{self._loads}")
        write_cluster(self.directory, [*manifests, marker])

        async def is_published():
            return await self.redis.hexists("moorage:v1:deployments", f"default/load-{self._loads}")

        await wait_until(is_published, "the watcher to read the file", interval=0.02)
        await self.caught_up()

    async def caught_up(self):
        published = int(await self.redis.hget("moorage:v1:meta", "seq"))

        async def is_applied():
            for service in self.stack.urls.keys() - {"gateway", "watcher", "console"}:
                (applied,) = await metric(self.stack.urls[service], "moorage_state_sequence")
                if applied < published:
                    return False
            return True

        await wait_until(is_applied, "the workers to catch up", interval=0.02)

    async def forget_grants(self):
        """Remove every hold, wait and other grant, through the script by which workers do."""
        async with Store(self.stack.redis_url) as store:
            for kind in GRANT_KINDS:
                async for page in store.scan(kind):
                    removed = [(kind, key, None) for _, key, _ in page]
                    await store.grant((await store.position()).epoch, -1, 2**53, removed, compare=False)
        await self.caught_up()

    def log(self, service):
        return [json.loads(line) for line in (self.directory / f"{service}.log").read_text().splitlines()]


def write_cluster(directory, manifests):
    staged = directory / "cluster.staged"
    staged.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": list(manifests)}))
    return staged.replace(directory / "cluster.json")


@asynccontextmanager
async def run_on_files(directory, *manifests, replicas=1, config=None, log_level="debug"):
    config = config or {}
    (directory / "config.json").write_text(
        json.dumps(config | {"holds": {"settle": "0s", **config.get("holds", {})}})
    )
    settings = StackSettings(
        cluster=[write_cluster(directory, manifests)],
        config=directory / "config.json",
        replicas=replicas,
        log_level=log_level,
        log_directory=directory,
    )
    async with (
        run_stack(settings) as stack,
        aiohttp.ClientSession() as session,
        Redis.from_url(stack.redis_url) as redis,
    ):
        await stack.wait_ready(120)
        yield Running(stack, session, redis, directory)
