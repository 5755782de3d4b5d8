"""Faults of the scheduler, and of what it is placing."""

import asyncio
import json
from contextlib import asynccontextmanager

from moorage_cli.waiting import wait_until
from tests.chaos.burst import AT_ONCE, PODS
from tests.chaos.estate import NODES
from tests.chaos.rig.scheduler import kube_scheduler


async def restarted(trial):
    """It dies with holds open, for pods whose binds never arrive."""
    scheduler = trial.rig.scheduler
    async with _binds_held_up(trial, ("api", "web", "solver", "pinned", "train")):
        await scheduler.kill()
        await trial.go_on()
    await scheduler.start()


async def two_at_once(trial):
    """Each places its own pods, and they compete for the same limits."""
    rig = trial.rig
    second = await trial.cleanup.enter_async_context(
        await kube_scheduler(rig.server, "second", rig.server.port, rig.balancer.url)
    )
    await second.wait_ready()
    trial.burst.schedulers.append("second")
    await trial.burst.begin()
    await trial.go_on()


async def pod_recreated(trial):
    client = trial.rig.client
    async with _binds_held_up(trial, ("solver", "pinned", "train")) as (name, _):
        old = await client.request("DELETE", f"{PODS}/{name}", json=AT_ONCE)
        metadata = {key: old["metadata"].get(key) for key in ("name", "labels", "annotations")}
        await client.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": old["spec"]})
    await trial.go_on()


async def node_deleted(trial):
    """Pods are bound to it all the same. They are collected, and then it joins again."""
    client = trial.rig.client
    async with _binds_held_up(trial, ("solver",)) as (_, node):
        await client.delete("Node", node)
    await trial.go_on()
    await client.request("DELETE", PODS, params={"fieldSelector": f"spec.nodeName={node}"}, json=AT_ONCE)
    await client.create(NODES[node])


@asynccontextmanager
async def _binds_held_up(trial, apps):
    """Begin the burst, and give a pod of these apps that has a hold, with the node that it is going to."""
    rig, targets, release = trial.rig, {}, asyncio.Event()

    async def hold_up(request):
        if request.path.endswith("/binding") and (name := request.path.split("/")[-2]).startswith(apps):
            binding = await request.read()
            targets[name] = next(node for node in NODES if node.encode() in binding)
            await release.wait()

    async def find():
        holds = map(json.loads, await rig.redis.primary.ask("HVALS", "moorage:v1:holds"))
        held = {hold["pod"]["name"] for hold in holds}
        return next((each for each in targets.items() if each[0] in held), None)

    with rig.scheduler_proxy.intercepting(hold_up):
        try:
            await trial.burst.begin()
            yield await wait_until(find, "a pod that has a hold and is not bound yet")
        finally:
            release.set()
