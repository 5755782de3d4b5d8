"""Minimums, maximums, and what a pod does when its group is full."""

import time

from tests.e2e.builders import deployment, group, spread_policy


async def test_min_and_max_override_the_weights(site):
    await site.add_nodes(a=1, b=1, c=1)
    await site.add_policy(spread_policy(group("a", 0, min=3), group("b", 10, max=4), group("c", 1)))

    await site.create(deployment(12))

    await site.expect(a=3, b=4, c=5)


async def test_waiting_pod_is_placed_within_two_seconds_of_a_policy_change(site):
    await site.add_nodes(a=1, b=1)
    await site.add_policy(spread_policy(group("a", max=2), group("b", max=2)))
    await site.create(deployment(4))
    await site.expect(a=2, b=2)
    # Once these are written nothing else stirs, so only Moorage can wake the pod that comes next.
    await site.wait_for_deletion_costs()
    await site.scale(5)
    (waiting,) = await site.rejected_pods(1)

    written_at = time.monotonic()
    await site.patch("SpreadPolicy", "web", {"spec": {"groups": [group("a", max=2), group("b", max=3)]}})

    await site.expect(a=2, b=3)
    assert 0 < site.history.bound_at[waiting] - written_at < 2


async def test_overflow_moves_on_from_a_full_group_while_wait_stays(site):
    await site.add_nodes(full=1, room=0)
    await site.add_nodes(b=1, c=1)
    groups = group("full", 4), group("b", 1, max=3), group("c", 1)
    await site.add_policy(spread_policy(*groups, app="patient", whenFull="Wait"))
    await site.add_policy(spread_policy(*groups, app="web", whenFull="Overflow"))
    await site.create(deployment(6, app="patient"))
    await site.rejected_pods(4, app="patient")

    await site.create(deployment(6))

    # Four pods overflow: to b, which is listed first, until its max, and then to c.
    await site.expect(b=3, c=3)
    await site.expect("patient", b=1, c=1, Pending=4)

    await site.add_nodes(full=1)
    await site.expect("patient", full=4, b=1, c=1)
