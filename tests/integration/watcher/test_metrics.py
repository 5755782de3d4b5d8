"""Polling, measured overcommit and `doctor`, against a real API server, APIService, Redis and webhook."""

import json
from collections import Counter
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
from aiohttp import web
from redis.asyncio import Redis

from moorage.features.topology import keys
from moorage_cli.doctor.checks import examine
from moorage_cli.doctor.run import gather
from moorage_cli.sandbox.api_server import run_api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.kubelets import run_kubelets
from moorage_cli.sandbox.metrics_server import run_metrics_server
from moorage_cli.sandbox.nodes import made_up_node
from moorage_cli.sandbox.run import install_crds
from moorage_cli.sandbox.usage import MadeUpUsage
from moorage_cli.sandbox.webhook import run_webhook
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import run_stack
from moorage_cli.waiting import wait_until
from tests.e2e.builders import pod
from tests.load import load_policy, sized
from tests.unit.topology.builders import config

REALTIME = keys.REALTIME_RATIO.format("cpu")
SETTINGS = {
    "holds": {"settle": "0s"},
    "load": {"interval": "200ms", "staleAfter": "10s"},
    "overcommit": {"measured": True},
}


class Metered(SimpleNamespace):
    async def samples(self, plural):
        self.calls[plural] += 1
        if plural in self.failing:
            raise web.HTTPServiceUnavailable(text="service unavailable")
        return [
            each for each in await self.usage.samples(plural) if each["metadata"]["name"] not in self.left_out
        ]

    async def polls_pass(self, count=4):
        async def have_passed():
            return self.calls["nodes"] >= start + count

        start = self.calls["nodes"]
        await wait_until(have_passed, f"{count} polls")

    async def expect_node(self, ratio, cpus):
        async def shows():
            node = await self.client.get("Node", "a")
            found = (
                node["metadata"].get("annotations", {}).get(REALTIME),
                node["status"]["allocatable"]["cpu"],
            )
            return found == (ratio, cpus) and node

        return await wait_until(shows, f"the node to show {cpus} CPUs at a ratio of {ratio}")

    async def stored(self, kind):
        return json.loads(await self.redis.hget(f"moorage:v1:{kind}", "a") or "{}")

    async def findings(self):
        evidence = await gather([self.gateway_url], self.kubeconfig, config=self.config)
        return [(each.level, each.message) for each in examine(evidence)["metrics"]]


@pytest.fixture(scope="module")
async def metered(tmp_path_factory):
    """A node of 40 CPUs, with two pods that each request 20."""
    directory = tmp_path_factory.mktemp("metered")
    (directory / "config.json").write_text(json.dumps(SETTINGS))
    async with AsyncExitStack() as cleanup:
        start = cleanup.enter_async_context
        server = await start(run_api_server(directory))
        client = await start(connect(server))
        await install_crds(client)
        await client.create(made_up_node("a", {keys.POOL: "dense"}, {"cpu": "40"}))
        await client.create_all(pod(name, app=name, nodeName="a", **sized({"cpu": "20"})) for name in "xy")
        settings = StackSettings(server.kubeconfig, config=directory / "config.json", log_directory=directory)
        stack = await start(run_stack(settings))
        found = Metered(
            client=client, usage=MadeUpUsage(client), calls=Counter(), failing=set(), left_out=set()
        )
        found.gateway_url, found.kubeconfig, found.config = (
            stack.gateway_url,
            server.kubeconfig,
            settings.config,
        )
        found.redis = await start(Redis.from_url(stack.redis_url))
        await start(run_metrics_server(server, client, found.samples))
        await start(run_kubelets(server))
        await start(run_webhook(server, client))
        await stack.wait_ready(120)
        yield found


async def test_it_polls_only_for_a_policy_and_publishes_only_what_matters(metered):
    metered.usage.of_nodes["a"] = {"cpu": 10}
    assert not metered.calls
    await metered.client.create(load_policy(cpu=65))

    async def shows_every_pod():
        return (sample := await metered.stored("nodemetrics")) and "partlyShown" not in sample

    await wait_until(shows_every_pod, "a sample that shows both pods")
    await metered.polls_pass()
    first, pod_lists = await metered.stored("nodemetrics"), metered.calls["pods"]
    metered.usage.of_nodes["a"] = {"cpu": "10100m"}
    await metered.polls_pass(8)
    assert (await metered.stored("nodemetrics"), metered.calls["pods"]) == (first, pod_lists)
    assert await metered.findings() == [("ok", "All 1 nodes have current metrics.")]

    metered.failing = {"nodes"}
    ((level, message),) = await metered.findings()
    assert (level, "503: service unavailable" in message) == ("error", True)
    metered.failing = set()
    await metered.client.delete("LoadPolicy", "calm")

    async def is_cleared():
        return not await metered.redis.exists("moorage:v1:nodemetrics", "moorage:v1:metricsapi")

    await wait_until(is_cleared, "the samples to be removed")


async def test_a_ratio_follows_use_and_missing_metrics_never_raise_it(metered):
    metered.usage.of_nodes, metered.usage.of_apps = {}, {"x": {"cpu": 4}, "y": {"cpu": 4}}
    await metered.client.create(config("dense", cpu=2))
    await metered.expect_node("2.00", "80")
    await metered.client.create(pod("z", app="z", nodeName="a", **sized({"cpu": "20"})))

    metered.usage.of_apps = {"x": {"cpu": 22}, "y": {"cpu": 4}, "z": {"cpu": 4}}
    await metered.expect_node("1.20", "60")  # 48 by the ratio, but its pods request 60.

    async def has_every_pod():
        return (await metered.stored("podmetrics")).get("requests", {}).get("cpu") == 60_000

    await wait_until(has_every_pod, "the new pod to be measured")
    drained = await metered.expect_node("1.20", "60")
    metered.usage.of_apps["y"], metered.left_out = {"cpu": "4500m"}, {"x"}
    await metered.polls_pass(10)
    assert await metered.client.get("Node", "a") == drained

    metered.failing = {"pods"}

    async def is_late():
        return (await metered.stored("podmetrics")).get("isLate")

    await wait_until(is_late, "the last totals to be kept")
    assert (await metered.findings())[0][1].startswith(
        "No pod has metrics, so measured overcommit ratios fall"
    )
    await metered.expect_node("1.00", "60")
