"""A real API server with made-up nodes, in which Moorage, the baseline and schedulers come and go."""

import asyncio
import itertools
import json
import time
from collections import Counter
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, replace

from moorage.features.registry import crd_files
from moorage.kube.api import Api
from moorage.kube.manifests import read_manifests
from moorage_cli.sandbox.api_server import run_api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.control_loops import run_scheduler_with
from moorage_cli.sandbox.nodes import made_up_node
from moorage_cli.scheduler_config import SchedulerSettings, kube_scheduler_config
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import run_stack
from moorage_cli.waiting import wait_until
from tests.bench.meter import Meter
from tests.bench.rig import run_metered
from tests.e2e.builders import GROUP, pod, replicated
from tests.metrics import metric

REQUESTS_PER_SECOND = 5000
AT_ONCE = 100
COST = "controller.kubernetes.io/pod-deletion-cost"


@dataclass
class Extender:
    url: str
    meter: Meter
    urls: dict | None = None
    """Moorage's services, by name."""

    async def cost_patches(self):
        """How many deletion costs it has sent, refused ones included."""
        name = "moorage_controller_writes_total"
        return sum(await metric(self.urls["controller"], name, action="cost")) if self.urls else 0


@dataclass
class Burst:
    rate: float
    """Pods a second."""
    cpu: Counter
    """The extender's seconds per pod, by process."""
    groups: Counter
    patches: float = 0


class LiveCluster:
    def __init__(self, server, client, nodes):
        self.server, self.client = server, client
        self.nodes = [f"{'abc'[n % 3]}-ip-10-0-{n:05}.eu-west.compute.internal" for n in range(nodes)]
        self.has_rate_limit = False
        """Whether the scheduler keeps its default of 50 requests a second, which hides most of a cost."""
        self._numbers = itertools.count()

    async def create(self, manifests):
        manifests = list(manifests)
        for start in range(0, len(manifests), AT_ONCE):
            await self.client.create_all(manifests[start : start + AT_ONCE])

    async def replica_set(self, app, replicas, **spec):
        """Creates the ReplicaSet, and gives the pods that its controller would create."""
        name = f"{app}-{next(self._numbers)}"
        owner = await self.client.create(replicated("ReplicaSet", replicas, app=name))
        reference = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "controller": True}
        pods = [pod(f"{name}-{number}", app=app, **spec) for number in range(replicas)]
        for each in pods:
            each["metadata"]["ownerReferences"] = [reference | {"uid": owner["metadata"]["uid"]}]
        return pods

    async def add_policies(self, *policies):
        await self.create(policies)

        async def are_ready():
            return all("status" in each for each in await self.client.list("SpreadPolicy"))

        await wait_until(are_ready, "the policies' status", timeout=120, interval=0.5)

    async def delete_pods(self):
        await self.client.request("DELETE", "/api/v1/namespaces/default/pods", json={"gracePeriodSeconds": 0})

    async def until_all(self, count, has_arrived, fields=""):
        """Wait until so many pods pass the test. Gives each as it was then, with the time."""
        found = {}
        async with (
            asyncio.timeout(600),
            aclosing(self.client.watch("Pod", "default", fields=fields)) as events,
        ):
            async for _, each in events:
                if has_arrived(each):
                    found.setdefault(each["metadata"]["name"], (each, time.perf_counter()))
                if len(found) == count:
                    break
        return list(found.values())

    def scheduler(self, url):
        """With the configuration that Moorage prints, and so default sampling. No URL means no extender."""
        config = kube_scheduler_config(url, str(self.server.kubeconfig), SchedulerSettings())
        if not self.has_rate_limit:
            config["clientConnection"] |= {"qps": REQUESTS_PER_SECOND, "burst": REQUESTS_PER_SECOND}
        file = self.server.directory / "scheduler.json"
        file.write_text(json.dumps(config | ({} if url else {"extenders": []})))
        return run_scheduler_with(self.server, {"config": file}, "kube-scheduler")

    @asynccontextmanager
    async def moorage(self, *, gates=False):
        directory = self.server.directory / f"moorage-{next(self._numbers)}"
        directory.mkdir()
        settings = StackSettings(self.server.kubeconfig, register_webhook=gates, log_directory=directory)
        async with run_stack(settings) as stack:
            await stack.wait_ready(120)
            meter = Meter({name: child.pid for name, child in stack.children.items()})
            yield Extender(stack.gateway_url, meter, stack.urls)

    @asynccontextmanager
    async def baseline(self):
        async with run_metered("bare_extender") as (url, meter):
            yield Extender(url, meter)

    async def burst(self, extender, app, count, *, has_costs=False):
        """The pods exist before the scheduler starts. The rate is from its first binding to its last.

        CPU is counted from the first pod's creation until all are bound, and have any deletion costs.
        """
        pods, cpu = await self.replica_set(app, count), Counter()
        patches = await extender.cost_patches()
        async with AsyncExitStack() as cleanup:
            with extender.meter.adding_to(cpu):
                await self.create(pods)
                binding = asyncio.create_task(self.until_all(count, bool, "spec.nodeName!="))
                await cleanup.enter_async_context(self.scheduler(extender.url))
                bound = await binding
                if has_costs:
                    priced = await self.until_all(
                        count, lambda each: COST in each["metadata"].get("annotations", ())
                    )
                    costs = {int(each["metadata"]["annotations"][COST]) for each, _ in priced}
                    assert costs == set(range(-count, 0)), "the first costs are not the final ones"
        patches = await extender.cost_patches() - patches
        await self.delete_pods()
        return replace(_outcome(bound, count - 1, bound[0][1], cpu), patches=patches)

    async def arrivals(self, app, count):
        """Under a scheduler that runs already. The rate is from the first creation to the last binding."""
        pods = await self.replica_set(app, count)
        binding = asyncio.create_task(self.until_all(count, bool, "spec.nodeName!="))
        started = time.perf_counter()
        await self.create(pods)
        bound = await binding
        await self.delete_pods()
        return _outcome(bound, count, started, Counter())

    async def requests_per_second(self, seconds):
        """As the API server counts them, its own included. It counts a watch when that ends."""

        async def total():
            lines = (await api.get("/metrics")).decode().splitlines()
            return sum(
                float(each.split()[-1]) for each in lines if each.startswith("apiserver_request_total")
            )

        async with Api(str(self.server.kubeconfig)) as api:
            before = await total()
            await asyncio.sleep(seconds)
            return (await total() - before) / seconds


def _outcome(bound, count, started, cpu):
    per_pod = Counter({name: seconds / len(bound) for name, seconds in cpu.items()})
    groups = Counter(each["spec"]["nodeName"][0] for each, _ in bound)
    return Burst(count / (bound[-1][1] - started), per_pod, groups)


@asynccontextmanager
async def run_live_cluster(directory, nodes):
    """Of the CRDs that Moorage reads, it has only Moorage's own."""
    async with run_api_server(directory) as server, connect(server) as client:
        crds = [crd for file in crd_files(upstream=False) for crd in read_manifests(file)]
        await client.create_all(crds)
        for each in crds:
            await client.wait_for_kind(each["spec"]["names"]["kind"])
        cluster = LiveCluster(server, client, nodes)
        await cluster.create(made_up_node(name, {GROUP: name[0]}) for name in cluster.nodes)
        yield cluster
