"""The ratio survives scale-downs and rolling updates."""

from moorage_cli.sandbox.placements import DELETION_COST
from tests.e2e.builders import deployment, five_three_two, group, spread_policy


async def test_scale_down_and_rolling_update_keep_the_ratio(site):
    await site.add_nodes(a=4, b=4, c=4)
    await site.add_policy(five_three_two())
    await site.create(deployment(200))
    await site.expect(a=100, b=60, c=40)
    await site.wait_for_deletion_costs()

    await site.scale(50)
    await site.expect(a=25, b=15, c=10)
    assert len(site.history.removed) == 150, "the survivors were to stay, not to be replaced"

    await site.roll_out()
    await site.expect(a=25, b=15, c=10)


async def test_deletion_cost_that_a_user_set_is_left_alone(site):
    await site.add_nodes(a=1, b=1, c=1)
    await site.add_policy(five_three_two())
    await site.create(deployment(10))
    await site.expect(a=5, b=3, c=2)
    await site.wait_for_deletion_costs()
    precious = next(pod for pod in site.history.active() if site.history.group_of(pod) == "c")
    name, cost = precious["metadata"]["name"], "2000000000"

    await site.patch("Pod", name, {"metadata": {"annotations": {DELETION_COST: cost}}})
    await site.scale(20)  # Makes Moorage rank the pods again.
    await site.expect(a=10, b=6, c=4)
    await site.wait_for_deletion_costs()

    assert (await site.get("Pod", name))["metadata"]["annotations"][DELETION_COST] == cost
    await site.scale(1)
    await site.expect(c=1)
    assert name not in site.history.removed


async def test_rolling_update_passes_a_max_by_no_more_than_the_surge(site):
    await site.add_nodes(a=2, b=2)
    await site.add_policy(spread_policy(group("a", max=3), group("b", max=7)))
    await site.create(deployment(10, surge=2))
    await site.expect(a=3, b=7)

    await site.roll_out()

    await site.expect(a=3, b=7)
    assert site.history.peak["a"] <= 3 + 2
    assert site.history.peak["b"] <= 7 + 2


async def test_rolling_update_finishes_although_a_group_has_no_spare_room(site):
    await site.add_nodes(a=1, room=5)
    await site.add_nodes(b=1)
    await site.add_policy(spread_policy(group("a"), group("b")))
    await site.create(deployment(10, surge=1))
    await site.expect(a=5, b=5)
    await site.wait_for_deletion_costs()

    await site.roll_out()

    await site.expect(a=5, b=5)
