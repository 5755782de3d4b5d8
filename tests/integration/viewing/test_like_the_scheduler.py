"""`explain` and the estimate of room rule out the same nodes as the real kube-scheduler.

The scheduler shows an extender the nodes that it has not ruled out. The extender here notes them and
rejects them all, so nothing is placed and every pod meets the same cluster.
"""

import os

import msgspec
import pytest
from aiohttp import web

from moorage.cluster.kinds import PODS
from moorage.features.registry import FEATURES
from moorage.framework.scheduler_checks import obstacles_now
from moorage_cli.ports import LOOPBACK, free_port
from moorage_cli.sandbox.api_server import run_api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.control_loops import run_scheduler
from moorage_cli.sandbox.placements import why_unschedulable
from moorage_cli.scheduler_config import SchedulerSettings
from moorage_cli.waiting import wait_until
from tests.e2e.builders import manifest
from tests.integration.viewing.seeded_clusters import SeededCluster, storage_classes
from tests.world import World

SEEDS = range(int(os.environ.get("EXPLAIN_SEEDS", 3)))
PENDING = 120


@pytest.fixture(scope="module")
async def server(tmp_path_factory):
    async with run_api_server(tmp_path_factory.mktemp("like-the-scheduler")) as server:
        async with connect(server) as client:
            await client.create_all(storage_classes())
        yield server


@pytest.fixture
async def extender():
    """Its URL, and the nodes that each pod was last offered."""
    offered, port = {}, free_port()

    async def note(request):
        body = await request.json()
        offered["{namespace}/{name}".format(**body["Pod"]["metadata"])] = set(body["NodeNames"])
        return web.json_response({"NodeNames": []})

    app = web.Application()
    app.router.add_post("/scheduler/predicates", note)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, port).start()
    yield f"http://{LOOPBACK}:{port}", offered
    await runner.cleanup()


async def load(client, made):
    for name in made.namespaces:
        namespace = manifest("v1", "Namespace", name)
        namespace["metadata"]["labels"] = {"team": name.partition("-")[2]}
        await client.create(namespace)
    await client.create_all([*made.nodes, *made.storage, *made.bound, *made.pending])
    for volume in (each for each in made.storage if each["kind"] == "PersistentVolume"):
        phase = "Bound" if "claimRef" in volume["spec"] else "Available"
        await client.patch(
            "PersistentVolume", f"{volume['metadata']['name']}/status", {"status": {"phase": phase}}
        )


async def remove(client, made):
    for namespace in made.namespaces:
        await client.request("DELETE", f"/api/v1/namespaces/{namespace}/pods", json={"gracePeriodSeconds": 0})
        await client.delete_all("CSIStorageCapacity", namespace)
    await client.delete_all("Node")


async def as_moorage_sees_it(client):
    world = World(policies=[])
    for each in FEATURES.resources:
        for item in await client.list(each.kind) if each.group in ("", "storage.k8s.io") else ():
            key = "/".join(filter(None, map(item["metadata"].get, ("namespace", "name"))))
            world.cluster.put(each.records, key, each.reduce(msgspec.json.encode(item)))
    return world


@pytest.mark.parametrize("seed", SEEDS)
async def test_both_rule_out_the_same_nodes(server, extender, seed):
    (url, offered), made = extender, SeededCluster(seed, PENDING)
    async with connect(server) as client:
        await load(client, made)

        async def has_tried_all():
            return all(
                pod["spec"].get("nodeName") or why_unschedulable(pod) for pod in await client.list("Pod")
            )

        # It starts last, so its first look at each pod is at the whole cluster.
        async with run_scheduler(server, url, SchedulerSettings(ignorable=False)):
            await wait_until(has_tried_all, "the scheduler to try every pod", interval=0.5)
        world = await as_moorage_sees_it(client)
        await remove(client, made)

    pending = [pod for pod in world.cluster.all(PODS).values() if pod.pending]
    for pod in pending:
        obstacles, theirs = obstacles_now(pod, world.cluster), offered.get(pod.key, set())
        explained = FEATURES.explain(pod.key, world.engine, world.cluster, 0)
        ours = {node for node, against in obstacles.items() if not against}
        assert (ours, explained.fitting) == (theirs, len(theirs)), (
            pod,
            {node: obstacles[node] for node in ours ^ theirs},
        )
        assert world.attempt(pod).with_room(world.cluster.nodes.keys()) == theirs
        assert bool(explained.remedies) is not bool(theirs)
    assert len(pending) == PENDING
    assert PENDING / 10 < len(offered) < PENDING
