"""What callers see while something is down. Services are started one by one, so that none is restarted."""

import json
import os
import signal
import sys
from contextlib import AsyncExitStack

import aiohttp
import pytest
from redis.asyncio import Redis

from moorage_cli.ports import free_port
from moorage_cli.processes import Command, running
from moorage_cli.waiting import wait_until
from tests.e2e.builders import five_three_two
from tests.running import FIXTURES, write_cluster
from tests.world import deployment, node, pod_manifest

CLUSTER = [node("a1"), node("b1"), node("c1"), *deployment(10), five_three_two()]


class Services:
    def __init__(self, cleanup, session, directory, redis_url):
        self._cleanup, self._session, self._directory, self._redis_url = (
            cleanup,
            session,
            directory,
            redis_url,
        )
        self.urls = {
            name: f"http://127.0.0.1:{free_port()}"
            for name in (
                "gateway",
                "filter",
                "filter-2",
                "prioritize",
                "queue-policy",
                "watcher",
                "watcher-2",
            )
        }
        self.processes = {}
        self._flags = {
            "gateway": [
                f"--{name.removesuffix('-2')}-url={self.urls[name]}"
                for name in ("filter", "filter-2", "prioritize", "queue-policy")
            ],
            "watcher": [f"--cluster={write_cluster(directory, CLUSTER)}"],
        }

    async def start(self, *names):
        for name in names:
            service = name.removesuffix("-2")
            arguments = [
                sys.executable,
                "-m",
                "moorage_cli",
                service,
                f"--port={self.urls[name].rpartition(':')[2]}",
            ]
            environment = {**os.environ, "MOORAGE_REDIS_URL": self._redis_url}
            command = Command(
                name, arguments + self._flags.get(service, []), environment, self._directory / f"{name}.log"
            )
            self.processes[name] = await self._cleanup.enter_async_context(running(command))

    async def until_readyz(self, name, status, text=""):
        async def matches():
            try:
                async with self._session.get(f"{self.urls[name]}/readyz") as response:
                    return response.status == status and text in await response.text()
            except aiohttp.ClientError:
                return False

        await wait_until(matches, f"{name} to answer {status} {text}")

    async def post(self, verb, name, namespace="default", **options):
        made = pod_manifest(name, **options)
        made["metadata"]["namespace"] = namespace
        body = {"Pod": made, "NodeNames": ["a1", "b1", "c1"], "NodeNameToMetaVictims": {"a1": {}}}
        return await self.send(f"scheduler/{verb}", json=body)

    async def send(self, route, **body):
        async with self._session.post(f"{self.urls['gateway']}/{route}", **body) as response:
            return await response.json() if response.ok else response.status

    async def offer(self, name, **options):
        return (await self.post("predicates", name, **options))["NodeNames"]


@pytest.fixture
async def services(tmp_path, redis_url):
    async with AsyncExitStack() as cleanup, aiohttp.ClientSession() as session:
        yield Services(cleanup, session, tmp_path, redis_url)


async def test_with_no_worker_the_scheduler_decides_and_exempt_pods_still_pass(services):
    await services.start("gateway")
    await services.until_readyz("gateway", 503, "no filter worker is ready")
    assert "no filter worker" in (await services.post("predicates", "p"))["Error"]
    assert await services.post("priorities", "p") == []
    assert await services.post("preempt", "p") == 503
    assert await services.offer("dns", namespace="kube-system") == ["a1", "b1", "c1"]


async def test_with_no_worker_no_answer_can_crash_or_stop_volcano(services):
    await services.start("gateway")
    await services.until_readyz("gateway", 503)
    answers = {}
    for path in (FIXTURES / "volcano-1.15").glob("*.json"):
        answers[path.stem] = await services.send(path.stem, data=path.read_bytes())
    assert answers == {
        **dict.fromkeys(("predicate", "preemptable", "jobEnqueueable"), 503),
        "allocateFunc": {},
        "deallocateFunc": {},
        "prioritize": {"nodeScore": {}},
        "queueOverused": {"overused": False},
        "jobReady": {"status": True},
    }


async def test_a_stalled_worker_a_stalled_leader_and_a_lost_redis(services, redis_url, tmp_path):
    await services.start("watcher")
    await services.until_readyz("watcher", 200)
    await services.start("gateway", "filter", "filter-2", "prioritize", "queue-policy", "watcher-2")
    for name in services.urls:
        await services.until_readyz(name, 200)

    async with Redis.from_url(redis_url) as redis:

        async def is_led_by_the_standby():
            lease = await redis.get("moorage:v1:leader:watcher")
            return lease and json.loads(lease)["pid"] == services.processes["watcher-2"].pid

        for name in ("filter", "watcher"):
            services.processes[name].send_signal(signal.SIGSTOP)
        assert [await services.offer(name) for name in ("first", "second")] == [["a1"], ["b1"]]
        await wait_until(is_led_by_the_standby, "the standby to take over")
        for name in ("filter", "watcher"):
            services.processes[name].send_signal(signal.SIGCONT)

        async def has_stepped_down():
            return "no longer the leader" in (tmp_path / "watcher.log").read_text()

        await wait_until(has_stepped_down, "the old leader to step down")
        assert await is_led_by_the_standby()

        await redis.flushall()

        async def third_offer():
            return await services.offer("third")

        assert await wait_until(third_offer, "holds to be granted again") == ["c1"]
        assert await redis.hlen("moorage:v1:holds") == 3

        await redis.shutdown(nosave=True)
    for name in ("gateway", "watcher", "filter"):
        await services.until_readyz(name, 503, "Redis is unavailable")
    assert "Redis is unavailable" in (tmp_path / "filter.log").read_text()
    assert await services.offer("fourth") == []
    assert await services.offer("unconcerned", app="other") == ["a1", "b1", "c1"]
