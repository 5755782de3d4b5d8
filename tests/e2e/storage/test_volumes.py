"""Local volumes under the real kube-scheduler, with two replicas of each worker."""

import json
import time

import pytest

from moorage_cli.sandbox.storage import HOSTNAME, made_up_volume
from moorage_cli.waiting import wait_until
from tests.e2e.builders import five_three_two, pod, replicated
from tests.unit.storage.builders import capacity, inline, new_claim, new_pod

CLAIM = "PersistentVolumeClaim"


@pytest.mark.parametrize("of", ["lvm", "csi"])
async def test_burst_uses_every_node_and_overfills_none(site, storage, of):
    nodes = await site.add_nodes(a=60)
    await storage.give(nodes, 100, of)

    await storage.add_pods(80, 30, 40, of=of)

    await site.expect(a=60, Pending=20, timeout=120)
    await site.rejected_pods(20)
    assert await storage.used() == dict.fromkeys(nodes, 70)

    leaving = min(site.history.bound_at)
    started = time.monotonic()
    await site.client.delete("Pod", leaving, site.namespace)
    for at in "01":
        await site.client.delete(CLAIM, f"{leaving}-{at}", site.namespace)

    async def another_is_bound():
        return len(site.history.bound_at) == 61

    # Far below the five minutes after which the scheduler would try again by itself.
    await wait_until(another_is_bound, "a waiting pod to take the node", timeout=30, interval=0.02)
    print(f"A waiting pod was bound {time.monotonic() - started:.2f} s after the deletion")
    await site.eventually(storage.used, dict.fromkeys(nodes, 70))


async def test_burst_does_not_overfill_a_pool_that_nodes_share(site, storage):
    nodes = await site.add_nodes(a=6)
    listed = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": list(nodes)}]}
    await site.client.create(capacity("shared", 100, nodeTopology=listed))

    await storage.add_pods(8, 30, of="csi")

    await site.expect(a=3, Pending=5)
    await site.rejected_pods(5)
    assert (await storage.used()).total() == 90


async def test_inline_and_generic_ephemeral_volumes_keep_to_a_spread_policy(sandbox, site, storage):
    sandbox.watch_proxy.delay = 0.1
    nodes = await site.add_nodes(a=5, b=3, c=1)
    await storage.give(nodes, 100, "lvm")
    await site.add_policy(five_three_two())
    template = {"spec": new_claim("", 30, "named")["spec"]}
    volumes = [
        {"name": "scratch"} | inline(30),
        {"name": "data", "ephemeral": {"volumeClaimTemplate": template}},
    ]

    await site.create(replicated("ReplicaSet", 10, pod_spec={"volumes": volumes}))

    await site.expect(a=5, b=3, c=1, Pending=1)
    assert await storage.used() == dict.fromkeys(nodes, 30)


async def test_driver_gives_up_a_node_that_lacks_space(site, storage):
    small, large = await site.add_nodes(small=1, large=1)
    await storage.give([small], 50, "lvm")
    await storage.give([large], 100, "lvm")

    await storage.add_pods(1, 60, of="lvm", on=small)

    await site.expect(large=1)


async def test_pod_that_is_stuck_on_a_deleted_node_is_freed(site, storage):
    await storage.give(await site.add_nodes(a=1), 100, "lvm")
    await site.create(pod("first", app="first"))  # Its filter call shows that the scheduler has Moorage.
    foreign = new_pod("foreign", "foreign", app="foreign", schedulerName="without-moorage")
    await site.create(new_claim("foreign", 10, "lvm", on="also-gone"), foreign)
    await site.client.create(new_claim("exempt", 10, "lvm", on="long-gone"), "kube-system")

    await storage.add_pods(1, 30, 40, of="lvm", on="gone")

    await site.expect(a=1)
    exempt = await site.client.get(CLAIM, "exempt", "kube-system")
    await site.client.delete(CLAIM, "exempt", "kube-system")
    for claim in (exempt, await site.get(CLAIM, "foreign")):
        assert claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].endswith("-gone")
    events = await site.client.list("Event", site.namespace)
    assert [event["message"] for event in events if event["reason"] == "StuckOnNode"] == [
        "Took the selected node gone off web-0-0, web-0-1: node no longer exists."
    ]


async def test_allocation_is_recorded_on_its_claim(site, storage):
    (node,) = await site.add_nodes(a=1)
    await storage.give([node], 100, "lvm")
    # A volume that has taken the name of the claim's own keeps the claim Pending after its allocation.
    claim = await site.client.create(new_claim("data", 10, on=node), site.namespace)
    blocker = made_up_volume(claim, "elsewhere", "example.com", {})
    blocker["spec"]["claimRef"] = {"namespace": site.namespace, "name": "another"}
    await site.create(blocker)

    await site.create(new_pod("web", "data"))

    async def record():
        annotations = (await site.get(CLAIM, "data"))["metadata"]["annotations"]
        return json.loads(annotations.get("moorage.dev/allocation", "null"))

    await site.eventually(record, {"uid": claim["metadata"]["uid"], "node": node, "pool": "a"})
    await site.client.delete("PersistentVolume", blocker["metadata"]["name"])
