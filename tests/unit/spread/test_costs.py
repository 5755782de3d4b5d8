from collections import Counter

from msgspec.structs import replace

from moorage.cluster.kinds import PODS
from moorage.features.spread.costs import COST, cost_of, wanted_costs
from moorage.features.spread.records import OUR_COST
from moorage.features.spread.surplus import surplus_pods
from moorage.features.spread.survey import survey
from tests.e2e.builders import five_three_two
from tests.world import World, deployment, node

NODES = [node("a1"), node("b1"), node("c1"), node("x1")]


def world(replicas=20, revisions=1, **policy):
    return World(*NODES, *deployment(replicas, revisions=revisions), five_three_two(**policy))


def surveyed(spread):
    (found,) = survey(spread.cluster, frozenset())
    return found


def price(spread, full_groups=frozenset()):
    """Set the costs as the controller does. Returns how many changed."""
    costs, changed = wanted_costs(surveyed(spread), full_groups), 0
    for pod in surveyed(spread).pods:
        if pod.uid in costs and cost_of(pod) != costs[pod.uid]:
            spread.put(replace(pod, annotations=dict.fromkeys((COST, OUR_COST), str(costs[pod.uid]))))
            changed += 1
    return changed


def survivors(spread, size):
    return Counter(pod.node[0] for pod in sorted(surveyed(spread).pods, key=cost_of, reverse=True)[:size])


def test_removing_the_cheapest_keeps_the_ratio_at_every_size():
    spread = world()
    spread.run(c1=4, a1=10, b1=6)
    price(spread)
    for size in range(21):
        assert survivors(spread, size) == Counter(surveyed(spread).plan.wanted(size))


def test_strays_and_surplus_go_first():
    spread = world()
    spread.run(x1=2, c1=8, a1=5, b1=3)
    price(spread)
    assert survivors(spread, 10) == {"a": 5, "b": 3, "c": 2}
    assert "x" not in survivors(spread, 16)


def test_losing_a_pod_reprices_only_one():
    spread = world()
    spread.run(a1=10, b1=6, c1=4)
    assert (price(spread), price(spread)) == (20, 0)
    spread.cluster.put(PODS, "default/old-000", None)
    assert price(spread) == 1


def test_a_users_cost_is_left_alone_and_takes_a_seat():
    spread = world()
    spread.run({"annotations": {COST: "100"}}, a1=1)
    spread.run({"annotations": {COST: "7", OUR_COST: "-1"}}, a1=1)
    spread.run(a1=8, b1=6, c1=4)
    assert price(spread) == 18
    assert survivors(spread, 10) == {"a": 5, "b": 3, "c": 2}


def test_a_rollout_removes_old_pods_from_a_full_group_first_and_keeps_to_that():
    spread = world(10, revisions=2)
    spread.run(a1=5, b1=3, c1=2)
    price(spread, full_groups={"a"})
    assert survivors(spread, 5) == {"b": 3, "c": 2}
    assert price(spread) == 0


def test_rebalance_moves_strays_then_the_largest_surplus():
    spread = world(10, rebalance=True)
    spread.run({"ready": True}, c1=5, b1=4, x1=1)
    assert "".join(pod.node[0] for pod in surplus_pods(surveyed(spread))) == "xcccccbbbb"


def test_rebalance_leaves_alone_what_it_was_not_asked_for_or_could_strand():
    for policy, fields in (
        ({}, {}),
        ({"rebalance": True}, {"ready": False}),
        ({"rebalance": True}, {"claims": ("data",)}),
    ):
        spread = world(10, **policy)
        spread.run({"ready": True} | fields, c1=10)
        assert surplus_pods(surveyed(spread)) == []
