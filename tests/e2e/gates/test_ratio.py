"""The ratio holds under a kube-scheduler that knows nothing of Moorage."""

from collections import Counter

import pytest

from moorage_cli.sandbox.autoscaler import run_autoscaler
from moorage_cli.sandbox.control_loops import run_scheduler
from moorage_cli.sandbox.nodes import made_up_node
from moorage_cli.sandbox.placements import count_placements
from moorage_cli.scheduler_config import SchedulerSettings
from tests.e2e.builders import (
    GROUP,
    ZONE,
    anti_affinity,
    condition,
    deployment,
    group,
    job,
    replicated,
    spread_over,
)
from tests.e2e.gates.steps import AT_ADMISSION, SPOT, cluster_policy, expect_pins, policy
from tests.e2e.site import open_site


async def test_200_replicas_with_one_group_tainted_and_one_empty_at_first(site):
    await site.add_nodes(a=2)
    for name in await site.add_nodes(b=2):
        await site.patch("Node", name, {"spec": {"taints": [SPOT]}})
    tainted = group("b", 3, tolerations=[SPOT | {"operator": "Exists"}])
    status = await site.add_policy(policy(group("a", 5), tainted, group("c", 2)))
    assert condition(status, "Ready")["reason"] == "Enforcing"

    await site.create(deployment(200))
    await site.expect(a=100, b=60, Pending=40)
    await expect_pins(site, {"a": 100, "b": 60, "c": 40})
    await site.add_nodes(c=1)
    await site.expect(a=100, b=60, c=40)

    async def is_ready():
        return (await site.get("Deployment", "web"))["status"].get("readyReplicas")

    await site.eventually(is_ready, 200)
    await site.scale(50)
    await site.expect(a=25, b=15, c=10)

    async def summary():
        return (await site.get("SpreadPolicy", "web"))["status"]["summary"]

    await site.eventually(summary, "a 25/25, b 15/15, c 10/10")


async def test_an_autoscaler_grows_only_the_group_that_lacks_nodes(site):
    await site.add_nodes(a=1)
    await site.add_policy(policy(group("a", 3), group("b", 7), group("c", 0)))
    templates = {name: made_up_node(name, {GROUP: name}) for name in "abc"}
    async with run_autoscaler(site.client, templates) as added:
        await site.create(deployment(10))
        await site.eventually(lambda: count_placements(site.client, site.namespace, GROUP), {"a": 3, "b": 7})
    assert {name[0] for name in added} == {"b"}


async def test_scaling_in_steps_a_rolling_update_a_drain_and_a_lost_node(site):
    first, *_ = await site.add_nodes(a=2)
    lost, *_ = await site.add_nodes(b=2)
    await site.add_policy(policy(group("a", 3), group("b", 7)))
    await site.create(deployment(2))
    for replicas in (5, 9, 14, 20):  # As an HPA does, without waiting.
        await site.scale(replicas)
    await site.expect(a=6, b=14)

    await site.roll_out()
    await site.expect(a=6, b=14)

    await site.patch("Node", first, {"spec": {"unschedulable": True}})
    await site.client.delete("Node", lost)
    for node in (first, lost):
        pods = f"/api/v1/namespaces/{site.namespace}/pods"
        await site.client.request("DELETE", pods, params={"fieldSelector": f"spec.nodeName={node}"})

    async def on_those_nodes():
        return sum(each["spec"].get("nodeName") in (first, lost) for each in site.history.active())

    await site.eventually(on_those_nodes, 0)
    await site.expect(a=6, b=14)


@pytest.mark.parametrize("node_affinity", ["Honor", "Ignore"])
async def test_zones_stay_even_although_spot_lacks_one(site, node_affinity):
    zone_of = {}
    for name, zones in {"a": "xyz", "b": "xy"}.items():
        for zone in zones:
            zone_of |= dict.fromkeys(await site.add_nodes(**{name: 1}, labels={ZONE: zone}), zone)
    await site.add_policy(policy(group("a", 1), group("b", 2)))

    await site.create(deployment(30, **spread_over(ZONE, nodeAffinityPolicy=node_affinity)))

    await site.expect(a=10, b=20)
    assert Counter(zone_of[pod["spec"]["nodeName"]] for pod in site.history.active()) == dict.fromkeys(
        "xyz", 10
    )


async def test_replicas_that_keep_apart_are_pinned_by_the_ratio_so_that_their_group_grows(site):
    await site.add_nodes(a=4, b=1)
    await site.add_policy(policy(group("a", 1), group("b", 1)))
    await site.create(deployment(4, **anti_affinity("kubernetes.io/hostname")))
    await site.expect(a=2, b=1, Pending=1)
    await site.add_nodes(b=1)
    await site.expect(a=2, b=2)


async def test_a_pod_that_the_extender_also_sees_is_counted_once(managed, site):
    await site.add_nodes(a=1, b=1)
    await site.add_policy(policy(group("a", max=5), group("b", max=5)))
    async with run_scheduler(
        managed.api_server, managed.moorage.gateway_url, SchedulerSettings(name="extended")
    ):
        await site.create(deployment(12, schedulerName="extended"))
        await site.expect(a=5, b=5, Pending=2)
        await expect_pins(site, {"a": 5, "b": 5, "gated": 2})


async def test_a_cluster_policy_evens_out_small_workloads_and_leaves_out_jobs(managed, site):
    await site.add_nodes(a=1, b=1)
    await site.patch("Namespace", site.namespace, {"metadata": {"labels": {"tier": "stateless"}}})
    fleet = cluster_policy(
        group("a", 3),
        group("b", 7),
        namespaceSelector={"matchLabels": {"tier": "stateless"}},
        excludedOwnerKinds=["Job", "StatefulSet"],
        rounding="AcrossWorkloads",
        **AT_ADMISSION,
    )
    await site.add_policy(fleet)

    await site.create(*(deployment(1, app=f"app-{number}") for number in range(30)))
    await site.eventually(lambda: count_placements(site.client, site.namespace, GROUP), {"a": 9, "b": 21})

    await site.create(job(2, app="batch"), replicated("StatefulSet", 1, app="db"))
    await expect_pins(site, {None: 2}, app="batch")
    await expect_pins(site, {None: 1}, app="db")
    async with open_site(managed.client, f"{site.namespace}-other") as other:
        await other.create(deployment(2))
        await expect_pins(other, {None: 2})


async def test_rebalancing_moves_pods_that_were_placed_before_the_policy(site):
    await site.add_nodes(a=1)
    await site.create(deployment(4))
    await site.expect(a=4)
    await site.add_nodes(b=1)
    await site.add_policy(policy(group("a"), group("b"), rebalance=True))
    await site.expect(a=2, b=2)
