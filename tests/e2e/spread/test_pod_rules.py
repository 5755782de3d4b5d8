"""Under the real scheduler, spread strands no pod that the pod's own rules would let run."""

import pytest

from tests.e2e.builders import (
    GROUP,
    HOSTNAME,
    ZONE,
    anti_affinity,
    condition,
    deployment,
    group,
    spread_over,
    spread_policy,
)


@pytest.mark.parametrize("weights", [(1, 2), (3, 7)], ids=["both can be met", "the weights yield"])
async def test_zones_are_even_although_one_has_no_nodes_of_a_group(site, weights):
    for zone in ("east", "west"):
        await site.add_nodes(a=1, b=1, labels={ZONE: zone})
    await site.add_nodes(a=1, labels={ZONE: "north"})
    await site.add_policy(spread_policy(group("a", weights[0]), group("b", weights[1])))

    await site.create(deployment(30, **spread_over(ZONE)))

    await site.expect(a=10, b=20)


async def test_anti_affinity_sends_what_a_group_cannot_hold_to_the_other_and_an_update_ends(site):
    await site.add_nodes(a=5, b=2)
    await site.add_policy(spread_policy(group("a", 1), group("b", 2)))

    await site.create(deployment(6, surge=1, **anti_affinity(HOSTNAME)))
    await site.expect(a=4, b=2)

    await site.roll_out()
    await site.expect(a=4, b=2)


async def test_a_workload_without_the_toleration_runs_and_the_status_says_why(site):
    await site.add_nodes(a=1)
    (spot,) = await site.add_nodes(b=1)
    await site.client.patch("Node", spot, {"spec": {"taints": [{"key": "spot", "effect": "NoSchedule"}]}})
    await site.add_policy(spread_policy(group("a", 3), group("b", 7)) | {"metadata": {"name": "all"}})

    async def message():
        return condition((await site.get("SpreadPolicy", "all"))["status"], "Balanced").get("message")

    await site.create(deployment(10))

    await site.expect(a=10)
    why = "node has a taint that the pod does not tolerate: spot:NoSchedule"
    await site.eventually(message, f"Every workload is at the ratio; Deployment web cannot use b: {why}")
    assert (await site.get("SpreadPolicy", "all"))["status"]["workloads"][0]["groups"][1]["unusable"] == why


async def test_a_workload_that_selects_one_group_stops_at_its_max(site):
    await site.add_nodes(a=1, b=1)
    await site.add_policy(spread_policy(group("a", max=3), group("b")))

    await site.create(deployment(4, nodeSelector={GROUP: "a"}))

    await site.expect(a=3, Pending=1)
    assert all("at its max" in message for message in (await site.rejected_pods(1)).values())
