"""A plugin's limit per rack, through the counter."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from moorage import NodePolicy, Rejection
from moorage.cluster.kinds import NODES
from moorage.testing import Scheduler, node, pod
from tests.documented_plugin import RackPower, documented_test
from tests.unit.framework.test_tasks import VOLCANO, Cycle
from tests.world import World

RACK = "example.com/rack"
NAMES = ("a1", "a2", "b1", "b2")


def racks(*pods, policy=None):
    """A node's first letter is its rack."""
    return Scheduler(policy or RackPower(), *(node(name, labels={RACK: name[0]}) for name in NAMES), *pods)


def drawing(name, watts, on=""):
    return pod(name, annotations={"example.com/watts": str(watts)}, node=on)


def test_the_documented_test_passes():
    documented_test()


def test_a_pod_on_one_node_counts_on_the_whole_rack():
    offer = racks(drawing("old", 700, on="a1")).filter(drawing("new", 400))
    assert offer.nodes == {"b1", "b2"}
    assert offer.rejected["a2"].detail == "needs 400 W, 700 W is in use"


def test_a_hold_counts_once_in_each_rack_where_its_pod_could_land():
    scheduler = racks()
    scheduler.filter(drawing("first", 400), {"a1", "a2", "b1"})
    assert scheduler.filter(drawing("second", 601)).nodes == set()
    assert scheduler.filter(drawing("third", 600), {"a2", "b2"}).nodes == {"a2", "b2"}


def test_a_pod_does_not_count_against_itself():
    scheduler, held, bound = racks(), drawing("held", 600), drawing("bound", 600, on="b1")
    assert scheduler.filter(held, {"a1"}).nodes == scheduler.filter(held, {"a1"}).nodes == {"a1"}
    assert scheduler.filter(bound, {"b2"}).nodes == {"b2"}


def test_preemption_frees_what_the_victims_use():
    small, large = drawing("small", 100, on="a1"), drawing("large", 500, on="a1")
    scheduler, new = racks(small, large, drawing("elsewhere", 400, on="a2")), drawing("new", 400)
    assert not scheduler.fits_without(new, "a1", small)
    assert scheduler.fits_without(new, "a1", large)


def test_a_node_that_moves_to_another_rack_takes_its_pods_along():
    scheduler, new = racks(drawing("old", 700, on="a1")), drawing("new", 400)
    assert scheduler.filter(new).nodes == {"b1", "b2"}
    scheduler.add(node("a1", labels={RACK: "b"}))
    assert scheduler.filter(new).nodes == {"a2"}
    scheduler.cluster.put(NODES, "a1", None)
    assert scheduler.filter(new).nodes == {"a2", "b1", "b2"}


def test_a_negative_amount_holds_its_own_pod_and_lifts_no_limit():
    scheduler = racks(drawing("cheat", -5000, on="a1"), drawing("old", 700, on="a1"))
    assert scheduler.filter(drawing("new", 400)).nodes == {"b1", "b2"}
    offer = scheduler.filter(drawing("bad", -1))
    assert not offer.nodes
    assert "usage must give whole amounts of 0 or more" in offer.rejected["b1"].detail


def test_a_node_on_which_usage_fails_is_rejected_alone():
    scheduler = racks(node("no-rack"), drawing("old", 1, on="no-rack"))
    assert scheduler.filter(drawing("new", 400)).nodes == set(NAMES)


def test_score_sees_the_sums_of_bound_pods():
    class Emptiest(RackPower):
        def score(self, demand, node):
            return 10 - node.used[node.labels[RACK]] / 100

    scheduler = racks(drawing("old", 700, on="a1"), policy=Emptiest())
    assert scheduler.scores(drawing("new", 1)) == {"a1": 3, "a2": 3, "b1": 10, "b2": 10}


@pytest.mark.parametrize("seed", range(10))
def test_no_rack_passes_its_limit_in_whatever_order_pods_are_bound(seed):
    dice, scheduler, offered, bound = random.Random(seed), racks(), [], {}

    def load():
        return sum((Counter({rack: watts}) for rack, watts in bound.values()), Counter())

    for number in range(200):
        watts = dice.choice([100, 250, 400])
        new, candidates = drawing(f"pod-{number}", watts), set(dice.sample(NAMES, dice.randint(1, 4)))
        nodes = scheduler.filter(new, candidates).nodes
        if not offered:  # With no hold open, nothing that fits is rejected.
            assert nodes == {name for name in candidates if load()[name[0]] + watts <= 1000}
        offered += [(new, watts, sorted(nodes))] if nodes else []
        while offered and dice.random() < 0.5:
            chosen, watts, nodes = offered.pop(dice.randrange(len(offered)))
            scheduler.bind(chosen, name := dice.choice(nodes))
            bound[chosen.name] = name[0], watts
            assert max(load().values()) <= 1000
        if bound and dice.random() < 0.2:
            scheduler.delete(pod(gone := dice.choice(sorted(bound))))
            del bound[gone]


@pytest.mark.parametrize("per_rack", [True, False], ids=["per rack", "per node"])
def test_bound_pods_are_counted_again_if_a_demand_depends_on_another_node(per_rack):
    def demand(self, pod, cluster):
        return int(pod.annotations["example.com/watts"]) * int(cluster.nodes["b2"].labels.get("factor", 1))

    class PerNode(NodePolicy):
        counts = True

        def filter(self, demand, node):
            return Rejection("full") if sum(node.charges) > 500 else None

    policy = type("Scaled", (RackPower if per_rack else PerNode,), {"demand": demand})()
    scheduler, first = racks(drawing("old", 400, on="a1"), policy=policy), drawing("first", 400)
    assert scheduler.filter(first, ["a1"]).nodes
    scheduler.delete(first)
    scheduler.add(node("b2", labels={RACK: "b", "factor": "2"}))
    assert not scheduler.filter(drawing("second", 200), ["a1"]).nodes


class BuiltIn(RackPower):
    name = "power"


def test_a_built_in_policy_with_usage_takes_holds_too():
    world = World(policies=[BuiltIn()])
    world.cluster.put(NODES, "a1", node("a1", labels={RACK: "a"}))
    assert [bool(world.filter(drawing(name, 600)).nodes) for name in "12"] == [True, False]


def test_a_volcano_task_that_was_not_steered_counts_in_the_rack_of_each_node_that_it_passed():
    cycle = Cycle(policies=[BuiltIn()])
    for name in NAMES:
        cycle.cluster.put(NODES, name, node(name, labels={RACK: name[0]}))
    first, second = (cycle.put(replace(drawing(name, 600), **VOLCANO)) for name in "12")
    assert cycle.passing(first, "a1", "a2") == {"a1", "a2"}
    assert cycle.passing(second, "a2") == set()
