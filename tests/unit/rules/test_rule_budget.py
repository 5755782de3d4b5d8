"""How much time rules may take. The clocks here move only when they are read or set."""

from itertools import count
from uuid import uuid4

import pytest

from moorage.features.registry import BuiltInConfig as Config
from moorage.features.rules.budget import TimeBudget
from moorage.features.rules.records import PLACEMENT_RULES
from moorage.framework.config import Clocks
from moorage.framework.holds import Obstacle
from moorage.framework.pipeline import preemptible
from tests.unit.rules.test_rules import rule
from tests.world import World, node, pod, reasons

NODES = [node(f"n{number:03}") for number in range(200)]
LAST_NODE = 'node.name == "n199"'
NO_TIME = "Moorage has not had time to check PlacementRule slow on the node"


def timed(*rules, tick=0.001):
    """Each reading of the CPU clock takes `tick`. An evaluation without loops takes two."""
    for each in rules:  # An equal rule of an earlier test would bring its answers along.
        each["metadata"]["uid"] = str(uuid4())
    ticks = count()
    clocks = Clocks(lambda: next(ticks) * tick, lambda: world.now, delays_other_calls=True)
    world = World(*NODES, *rules, policies=Config().policies(clocks))
    return world


def test_unchecked_nodes_are_rejected_and_later_attempts_finish_the_work():
    world = timed(rule("slow", require=LAST_NODE))
    first = world.filter()
    assert (first.nodes, first.obstacle, first.worth_waiting) == (set(), Obstacle.UNCHECKED, False)
    assert first.tally()[NO_TIME] == pytest.approx(150, abs=1)
    assert world.filter().tally() == first.tally()
    for _ in range(4):
        world.now += 1
        last = world.filter()
    assert (last.nodes, reasons(last)) == ({"n199"}, {"node does not meet PlacementRule slow"})


def test_calls_about_one_node_each_share_one_budget():
    world = timed(rule("slow", require='node.name != ""'))
    assert sum(len(world.fits(candidates={name})) for name in world.cluster.nodes) == pytest.approx(50, abs=1)


def test_nobody_is_preempted_while_nodes_are_unchecked():
    world = timed(rule("slow", require='node.name == "n000"'))
    assert world.fits(candidates={"n000"})
    world.filter(candidates=world.cluster.nodes.keys() - {"n000"})
    assert preemptible(world.attempt(pod()), {"n000": {"victim"}}, world.now) == []


def test_scores_that_there_was_no_time_for_are_worked_out_later():
    world = timed(rule("slow", score='node.name != "" ? 7 : 0'))
    assert len(world.scores()) == pytest.approx(50, abs=1)
    for _ in range(4):
        world.now += 1
        scores = world.scores()
    assert scores == dict.fromkeys(world.cluster.nodes, 7)


def test_other_rules_and_other_namespaces_keep_their_time():
    other = rule("other", require='node.name != ""', podSelector={"matchLabels": {"app": "other"}})
    world = timed(rule("slow", require="node.name != pod.name"), other)
    assert NO_TIME in reasons(world.filter())
    assert world.fits(pod(app="other"), {"n199"})
    assert world.fits(pod("elsewhere", fields={"namespace": "shop"}), {"n199"})


def test_the_reason_names_the_costly_rule_of_several():
    loops = '[1, 2, 3, 4].all(n, node.name != "")'
    world = timed(rule("cheap", require='node.name != ""'), rule("slow", require=loops))
    assert reasons(world.filter()) == {NO_TIME}


def test_accounts_share_half_of_the_time():
    now = 0
    budget = TimeBudget(wall_clock=lambda: now, burst=1)
    for account, seconds in (("a", 0.1), ("b", 1), ("c", 1)):
        budget.charge(account, "rule", seconds)
    now = 1
    budget.repay()
    assert [budget.used(account) for account in "abc"] == pytest.approx([0, 0.8, 0.8])


def test_work_between_calls_is_bounded_and_ends_with_its_rule():
    world = timed(rule("slow", require=LAST_NODE))

    def steps():
        world.now += 1
        return sum(world.engine.prepare(world.cluster, 16) for _ in range(10))

    world.filter()
    assert [steps(), steps()] == [2, 2]
    assert world.filter().tally()["node does not meet PlacementRule slow"] > 110
    world.cluster.put(PLACEMENT_RULES, "slow", None)
    assert steps() == 0


MANY = {f"key-{number}": "a" * 2000 for number in range(120)}
TOO_COSTLY = {
    "it takes more than 0.1 s for one node": ('pod.annotations.all(a, a != "") || true', 0.01),
    "its loops take more than 10,000 steps": ("pod.annotations.all(a, pod.annotations.all(b, true))", 0),
    "a regular expression is too large for a text that long": (
        '!pod.annotations["key-0"].matches("(a?){1000}(b?){1000}c{1000}")',
        0,
    ),
}


@pytest.mark.parametrize(("why", "case"), TOO_COSTLY.items(), ids=TOO_COSTLY.keys())
def test_an_evaluation_that_is_cut_short_passes_no_node(why, case):
    world = timed(rule("slow", require=case[0]), tick=case[1])
    verdict = world.filter(pod(fields={"annotations": MANY}))
    assert (verdict.nodes, reasons(verdict)) == (
        set(),
        {f"PlacementRule slow is too costly to evaluate: {why}"},
    )


def test_a_pod_cannot_supply_a_huge_pattern():
    world = timed(rule("slow", require="!node.name.matches(pod.annotations.avoid)"))
    verdict = world.filter(pod(fields={"annotations": {"avoid": r"\pL{100}"}}), {"n000"})
    assert "pattern too large" in reasons(verdict).pop()
