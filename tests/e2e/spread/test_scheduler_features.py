"""The scheduler's own preferences and preemption go on working, within Moorage's limits."""

from collections import Counter

from tests.e2e.builders import group, manifest, pod, spread_policy


async def test_preferred_node_affinity_wins_within_the_chosen_group(site):
    await site.add_nodes(a=20, b=20)
    preferred = await site.add_nodes(a=1, b=1, labels={"disk": "fast"})
    await site.add_policy(spread_policy(group("a"), group("b")))
    fast = {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["fast"]}]}
    preference = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": fast}]}

    async def bound():
        return len(site.history.bound_at)

    for number in range(1, 7):  # One at a time, so that nothing is contended.
        await site.create(pod(f"web-{number}", affinity={"nodeAffinity": preference}))
        await site.eventually(bound, number)

    assert Counter(pod["spec"]["nodeName"] for pod in site.history.active()) == dict.fromkeys(preferred, 3)


async def test_preemption_evicts_only_from_nodes_that_moorage_accepts(site):
    (inside,) = await site.add_nodes(a=1, room=1)
    outside = await site.add_nodes(outside=3, room=1)
    await site.create(
        manifest("scheduling.k8s.io/v1", "PriorityClass", "middling", value=100),
        manifest("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=1000),
    )
    await site.add_policy(spread_policy(group("a")))
    # Left to itself, the scheduler takes the victim with the lowest priority: one of those outside.
    await site.create(
        pod("inside", app="filler", nodeName=inside, priorityClassName="middling"),
        *(pod(f"on-{node}", app="filler", nodeName=node) for node in outside),
    )
    await site.expect("filler", a=1, outside=3)

    await site.create(pod("urgent", priorityClassName="urgent"))

    await site.expect(a=1)
    assert site.history.removed == {"inside"}
