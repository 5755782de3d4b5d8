"""A PlacementRule's limit per value of a node label."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from moorage.cluster.kinds import PODS
from moorage.features.registry import FEATURES
from moorage.features.rules.compiled import compiled_rules
from moorage.features.rules.views import fullest, sums_by_rule
from moorage.framework.holds import Obstacle
from moorage.framework.pipeline import preemptible
from moorage.framework.volcano.tasks import judge
from moorage.protocol import NodeSnapshot
from tests.load import RACK, WATTS, rack_limit
from tests.unit.framework.test_tasks import Cycle
from tests.world import node, pod, reasons

FULL = f"node's {RACK} would pass the limit of PlacementRule power"


def racks(*objects):
    """Each node's rack is its first letter."""
    return Cycle(*(node(name, **{RACK: name[0]}) for name in ("a1", "a2", "b1")), *objects)


def drawing(watts, name="new", *, fields=None, **options):
    annotations = {WATTS: str(watts), "scheduling.k8s.io/group-name": name}
    return pod(name, fields={"annotations": annotations, **(fields or {})}, **options)


def test_the_sum_spans_the_nodes_of_a_rack_and_may_equal_the_max():
    world = racks(rack_limit(1000))
    world.put(drawing(600, "old", on="a1"))
    world.put(drawing(900, "unselected", on="b1", app="other"))
    assert world.fits(drawing(400)) == {"a1", "a2", "b1"}
    result = world.filter(drawing(401))
    assert result.nodes == {"b1"}
    assert {str(why) for _, _, why in result.details()} == {
        f"{FULL}: a has 600 of 1000, and the pod needs 401"
    }


def test_a_pod_counts_as_1_by_default():
    assert racks(rack_limit(2, amount="")).place(5) == "aabb-"


def test_fractions_add_up_exactly():
    assert racks(rack_limit(1, amount="0.1")).place(21) == "a" * 10 + "b" * 10 + "-"


def test_a_held_pod_counts_in_every_rack_where_it_could_land():
    world = racks(rack_limit(1000))
    first = world.put(drawing(600, "first"))
    world.filter(first)
    assert world.filter(drawing(600)).obstacle is Obstacle.HOLDS
    world.put(replace(first, node="a2"))
    assert world.fits(drawing(600)) == {"b1"}


@pytest.mark.parametrize("seed", range(10))
def test_no_order_of_filtering_binding_and_deleting_passes_the_limit(seed):
    world, dice, offers, bound = racks(rack_limit(1000)), random.Random(seed), [], []
    for number in range(150):
        action = dice.random()
        if action < 0.5:
            new = world.put(drawing(dice.randrange(400), f"pod-{number}"))
            if offered := world.filter(new, dice.sample(["a1", "a2", "b1"], 2)).nodes:
                offers.append((new, sorted(offered)))
        elif action < 0.85 and offers:
            held, offered = offers.pop(dice.randrange(len(offers)))
            bound.append(world.put(replace(held, node=dice.choice(offered))))
        elif bound:
            world.cluster.put(PODS, bound.pop(dice.randrange(len(bound))).key, None)
        sums = Counter()
        for each in bound:
            sums[each.node[0]] += int(each.annotations[WATTS])
        assert max(sums.values(), default=0) <= 1000
        assert sums_by_rule(world.cluster)["power"] == {rack: watts * 1000 for rack, watts in sums.items()}


def test_a_node_without_the_label_is_rejected():
    result = racks(rack_limit(1000), node("x")).filter(drawing(1))
    assert reasons(result) == {f"node lacks the label {RACK} of PlacementRule power"}


BAD_AMOUNTS = {
    "negative": (drawing(-5), "under PlacementRule power is not a number of 0 or more: it is -5"),
    "not a number": (drawing("lots"), "under PlacementRule power cannot be evaluated"),
    "missing": (pod(), f"under PlacementRule power reads a key that is missing: {WATTS}"),
    "above the max": (drawing(1001), "alone is over the limit of PlacementRule power: it is 1001"),
}


@pytest.mark.parametrize(("bad", "reason"), BAD_AMOUNTS.values(), ids=BAD_AMOUNTS)
def test_a_bad_amount_holds_that_pod_alone(bad, reason):
    world = racks(rack_limit(1000))
    result = world.filter(bad)
    assert result.obstacle is Obstacle.INVALID
    assert all(reason in each for each in reasons(result))
    assert world.fits(drawing(1000, "good")) == {"a1", "a2", "b1"}


@pytest.mark.parametrize("value", ["NaN", "inf", "1e300"])
def test_an_amount_that_is_no_usable_number_is_refused(value):
    world = racks(rack_limit(1000, f'double(pod.annotations["{WATTS}"])'))
    assert world.filter(drawing(value)).obstacle is Obstacle.INVALID


def test_a_bound_pod_with_a_negative_amount_lifts_no_limit():
    world = racks(rack_limit(1000))
    world.put(drawing(900, "old", on="a1"))
    world.put(drawing(-900, "forged", on="a1"))
    assert world.fits(drawing(200)) == {"b1"}


def test_sums_follow_a_change_of_the_rule_and_of_a_nodes_rack():
    world = racks(rack_limit(1000))
    world.put(drawing(600, "old", on="a1"))
    assert world.fits(drawing(600)) == {"b1"}
    world.add(node("a1", **{RACK: "b"}))
    assert world.fits(drawing(600)) == {"a2"}
    world.add(rack_limit(1000, amount="500"))
    assert world.fits(drawing(600)) == {"a1", "a2", "b1"}


def test_every_rule_of_a_pod_has_its_own_sum():
    assert racks(rack_limit(1000, "400"), rack_limit(1, "", name="count")).place(3) == "ab-"


def test_a_preemptions_victims_free_the_limit():
    world = racks(rack_limit(1000))
    for name, watts in {"large": 700, "small": 200}.items():
        world.put(drawing(watts, name, on="a1"))
    assert preemptible(world.attempt(drawing(700)), {"a1": {"large"}}, world.now) == ["a1"]
    assert preemptible(world.attempt(drawing(700)), {"a1": {"small"}}, world.now) == []


VOLCANO_VICTIMS = {
    "every possible victim frees enough": ([(500, 0), (500, 0)], True),
    "Volcano might evict the one that frees too little": ([(900, 0), (100, 0)], False),
    "the one that frees too little cannot be evicted": ([(900, 0), (100, 9)], True),
    "none can be evicted": ([(500, 9), (500, 9)], False),
}


@pytest.mark.parametrize(("running", "passes"), VOLCANO_VICTIMS.values(), ids=VOLCANO_VICTIMS)
def test_volcano_may_preempt_on_a_busy_node_if_that_frees_the_limit(running, passes):
    world, half = racks(rack_limit(1000)), {"requests": {"cpu": 32_000}}
    for number, (watts, priority) in enumerate(running):
        world.put(drawing(watts, f"old-{number}", on="a1", fields=half | {"priority": priority}))
    task = drawing(500, fields=half | {"priority": 5})
    assert bool(world.ask(judge, task, NodeSnapshot("a1", is_busy=True)).nodes) == passes
    assert world.hold(task.uid) is None
    assert not world.passing(task, "a1", "a2")


INVALID = {
    'int(node.labels["watts"])': "it may read only pod, not node",
    'pod.labels.exists(key, key == "a") ? 1 : 2': "it may not use matches, or a loop such as exists",
    'pod.name.matches("a") ? 1 : 2': "it may not use matches, or a loop such as exists",
    "pod.name": "it gives string, not a number",
}


@pytest.mark.parametrize(("amount", "cause"), INVALID.items())
def test_an_invalid_amount_makes_the_rule_invalid_and_its_pods_wait(amount, cause):
    world = racks(rack_limit(1000, amount))
    assert [each.error for each in compiled_rules(world.cluster)] == [f"spec.limit.amount: {cause}"]
    assert not world.fits(drawing(1))


def test_audit_rejects_nothing_and_shows_the_sums():
    world = racks(rack_limit(1000, mode="Audit"))
    world.put(drawing(1200, "old", on="a1"))
    world.put(drawing(300, "other", on="b1"))
    assert not world.attempt(drawing(1)).concerned
    assert reasons(world.engine.audits(drawing(1), world.cluster)["rule-limits-audit"].filter({"a2"})) == {
        FULL
    }
    assert fullest(sums_by_rule(world.cluster)["power"]) == [
        {"value": "a", "used": 1200},
        {"value": "b", "used": 300},
    ]
    rows = FEATURES.tables["limits"].rows(world.engine, world.cluster, 0)
    assert {(row["value"], row["amount"]["used"], row["amount"]["of"]) for row in rows} == {
        ("a", 1200, 1000),
        ("b", 300, 1000),
    }


def test_its_pods_wait_while_no_worker_answers():
    world = racks(rack_limit(1000))
    summary = FEATURES.summarize(world.engine.policies, world.cluster)
    assert (summary.covers_pod(pod()), summary.covers_pod(pod(app="other"))) == (True, False)
