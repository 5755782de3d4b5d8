"""Pods per second under a real vc-scheduler: with no extender, one that does nothing, and Moorage.

The pods of a burst exist before the scheduler starts. The rate is taken from its first binding to its last.
"""

import asyncio
import itertools
import random
import statistics
import time
from collections import Counter
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

from moorage_cli.sandbox.api_server import run_api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.nodes import made_up_node
from moorage_cli.sandbox.run import install_crds
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import run_stack
from moorage_cli.volcano_config import volcano_config
from tests.bench.rig import run_program
from tests.e2e.builders import GROUP, five_three_two, pod, replicated
from tests.e2e.volcano.scheduler import for_volcano, prepare_for_volcano, run_volcano
from tests.unit.storage import builders as storage
from tests.volcano import pod_group

VOLUME_GIBIBYTES = 100
KINDS = ("spread", "storage", "unconcerned")


class Bursts:
    def __init__(self, server, client, pods):
        self.server, self.client, self.pods = server, client, pods
        self.room, self.numbers = {}, itertools.count()

    async def add_nodes(self, count):
        """Each has room for up to three of the storage pods."""
        dice = random.Random(count)
        self.room = {f"{'abc'[number % 3]}-{number:04}": dice.randrange(4) for number in range(count)}
        await self.client.create_all(made_up_node(name, {GROUP: name[0]}) for name in self.room)
        reports = [storage.report(name, a=room * VOLUME_GIBIBYTES + 50) for name, room in self.room.items()]
        await self.client.create_all(reports)
        await asyncio.gather(
            *(self.client.patch(each["kind"], f"{each['metadata']['name']}/status", each) for each in reports)
        )
        await self.client.create(five_three_two(app="spread"))

    async def create(self, kind):
        name = f"burst-{next(self.numbers)}"
        owner = await self.client.create(replicated("ReplicaSet", self.pods, app=name))
        reference = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "controller": True}
        volumes = [{"name": "data"} | storage.inline(VOLUME_GIBIBYTES)] if kind == "storage" else []
        pods = [pod(f"{name}-{number}", app=kind, volumes=volumes) for number in range(self.pods)]
        for each in pods:
            each["metadata"]["ownerReferences"] = [reference | {"uid": owner["metadata"]["uid"]}]
        await self.client.create(pod_group(name, gpus=None))
        await self.client.create_all(for_volcano(each, name, {"cpu": "100m"}) for each in pods)

    async def run(self, kind, scheduler):
        """Pods per second, and how many each node got."""
        await self.create(kind)
        bound, times = {}, []

        async def follow():
            async with aclosing(self.client.watch("Pod", "default", fields="spec.nodeName!=")) as events:
                async for _, each in events:
                    if each["metadata"]["name"] not in bound:
                        bound[each["metadata"]["name"]] = each["spec"]["nodeName"]
                        times.append(time.perf_counter())
                    if len(bound) == self.pods:
                        return

        following = asyncio.create_task(follow())
        async with scheduler, asyncio.timeout(300):
            await following
        await self.client.request("DELETE", "/api/v1/namespaces/default/pods", json={"gracePeriodSeconds": 0})
        await self.client.delete_all("PodGroup")
        return (self.pods - 1) / (times[-1] - times[0]), Counter(bound.values())

    def check(self, kind, placed):
        if kind == "spread":
            groups = Counter(name[0] for name in placed.elements())
            assert groups == {"a": self.pods * 0.5, "b": self.pods * 0.3, "c": self.pods * 0.2}, groups
        if kind == "storage":
            assert all(count <= self.room[name] for name, count in placed.items()), "a node is overfilled"


@asynccontextmanager
async def run_cluster(directory, nodes, pods):
    async with AsyncExitStack() as cleanup:
        start = cleanup.enter_async_context
        server = await start(run_api_server(directory))
        bursts = Bursts(server, await start(connect(server)), pods)
        await install_crds(bursts.client)
        await bursts.add_nodes(nodes)
        stack = await start(run_stack(StackSettings(server.kubeconfig, log_directory=directory)))
        await stack.wait_ready(120)
        yield bursts, stack.gateway_url


async def report(directory, nodes, pods, rounds, vc_scheduler):
    async with (
        run_cluster(directory, nodes, pods) as (bursts, moorage_url),
        run_program("reader") as baseline_url,
    ):

        def scheduler(url):
            config = volcano_config(url, ignorable=False)
            for tier in config["tiers"]:
                tier["plugins"] = [each for each in tier["plugins"] if url or each["name"] != "extender"]
            return run_volcano(vc_scheduler, bursts.server, config, "vc-scheduler", verbosity=0)

        await prepare_for_volcano(bursts.client)
        print(f"Pods a second, vc-scheduler, {nodes} nodes, {pods} pods:\n")
        print("| Burst | No extender | Baseline | Moorage | Over the baseline | Over none |")
        print("|---|---|---|---|---|---|")
        for kind in KINDS:
            rates = {"": [], baseline_url: [], moorage_url: []}
            for _, url in itertools.product(range(rounds), rates):
                rate, placed = await bursts.run(kind, scheduler(url))
                rates[url].append(rate)
                if url == moorage_url:
                    bursts.check(kind, placed)
            none, bare, ours = map(statistics.median, rates.values())
            print(
                f"| {kind} | {none:.0f} | {bare:.0f} | {ours:.0f} | {ours / bare:.2f} | {ours / none:.2f} |",
                flush=True,
            )
        print()
