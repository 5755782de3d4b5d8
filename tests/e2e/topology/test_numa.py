"""Under the real scheduler, a burst never takes a zone that is full."""

import asyncio
import time
from collections import Counter

import pytest

from moorage.cluster.timestamp import timestamp
from moorage.features.topology.numa.reasons import INVALID, JUST_REFUSED, NO_ROOM
from moorage.protocol import SUMMARY_VALID_SECONDS
from moorage_cli.sandbox.reports import announce_report
from tests.e2e.topology.steps import add_machines, replicas, warning_about
from tests.unit.topology.builders import RESTRICTED, cpus, fixed, report, resource_topology, zone


@pytest.mark.parametrize("watch_delay", [0, 0.1], ids=["prompt watch", "watch 100 ms late"])
async def test_burst_fills_each_zone_once_before_any_report(sandbox, site, watch_delay):
    nodes = await add_machines(site, cpu=16, a=3, b=1)
    for node in nodes[:3]:
        await announce_report(site.client, report(*cpus(8, 8), name=node))
    await announce_report(site.client, report(*cpus(8, 8), name=nodes[3], policy=RESTRICTED))
    sandbox.watch_proxy.delay = watch_delay

    await site.create(replicas(12, fixed(5)))

    rejected = await site.rejected_pods(4)
    await site.expect(a=6, b=2, Pending=4)
    assert set(
        Counter(
            pod["spec"].get("nodeName") for pod in site.history.active() if "nodeName" in pod["spec"]
        ).values()
    ) == {2}
    assert all(NO_ROOM in message for message in rejected.values())
    assert site.history.removed == set()


async def test_waiting_pod_is_placed_when_a_resource_topology_shows_room(site):
    (node,) = await add_machines(site, cpu=16, a=1)
    await site.create(resource_topology(name=node) | {"zones": [{"name": "left", "type": "Node"}]})
    assert "'left' is not the number of a NUMA node" in await warning_about(site, node)
    await asyncio.sleep(SUMMARY_VALID_SECONDS)  # Until then, a gateway may pass pods by its last summary.

    await site.create(replicas(2, fixed(4)))
    assert all(INVALID in message for message in (await site.rejected_pods(2)).values())

    await site.patch("NodeResourceTopology", node, {"zones": resource_topology(7, size=7)["zones"]})
    await site.expect(a=1, Pending=1)


async def test_node_whose_kubelet_failed_a_pod_does_not_get_its_replacement(site):
    (node,) = await add_machines(site, cpu=16, a=1)
    await announce_report(site.client, report(zone(cpu=16), name=node))
    await site.create(replicas(1, fixed(4)))
    await site.expect(a=1)
    name = site.history.active()[0]["metadata"]["name"]

    async def phase():
        return (await site.get("Pod", name))["status"]["phase"]

    await site.eventually(phase, "Running")
    # A replacement that Moorage is asked about before it sees the failure would fail once more.
    await site.patch("Node", node, {"spec": {"unschedulable": True}})
    failure = {"phase": "Failed", "reason": "TopologyAffinityError", "startTime": timestamp(time.time())}
    await site.patch("Pod", f"{name}/status", {"status": failure})
    await site.rejected_pods(1)
    await site.patch("Node", node, {"spec": {"unschedulable": False}})

    async def is_avoided():
        return any(JUST_REFUSED.reason in message for message in site.reasons())

    await site.eventually(is_avoided, True)
    await add_machines(site, cpu=16, b=1)
    await site.expect(b=1)
