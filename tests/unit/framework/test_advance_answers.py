"""An answer given in advance must be the one that a worker would give."""

import json
import time
from random import Random

import pytest

from moorage.cluster.kinds import SOURCE, SOURCE_KEY
from moorage.cluster.source import SourceStatus
from moorage.features.spread.policy import Spread
from moorage.framework.volcano.advance_answers import advance_answers
from moorage.framework.volcano.cycle import reconcile
from moorage.framework.volcano.tasks import choose, judge
from moorage.protocol import NodeSnapshot
from tests.e2e.builders import five_three_two
from tests.unit.framework.test_tasks import VOLCANO, Cycle, taker
from tests.world import Slots, deployment, node, pod

NAMES = [f"{group}{number}" for group in "abcx" for number in range(4)]


def standing_after(cycle, task, snapshots):
    changes = reconcile(cycle.engine, cycle.cluster, task, snapshots, 10**9, cycle.now)
    case = cycle.attempt(task)
    return advance_answers(case, judge(case, snapshots, changes, 10**9, cycle.now), changes, cycle.now)


def reasons_of(known):
    return {name: why for why, nodes in known.answers for name in json.loads(bytes(nodes))}


@pytest.mark.parametrize("slots", [0, 1], ids=["pools alone", "nodes too"])
def test_a_foreseen_call_gets_the_same_answer_and_changes_nothing(slots):
    foreseen = set()
    for seed in range(40):
        dice = Random(seed)
        nodes = [node(name, slots=dice.randrange(3)) for name in NAMES]
        cycle = Cycle(*nodes, *deployment(10), five_three_two(), policies=[Spread(), Slots()])
        on = {name: [] for name in NAMES}
        for number in range(8):
            task = pod(f"task-{number}", fields=VOLCANO, **({"slots": 1} if slots else {}))
            known, reasons, passed = None, {}, []
            for name in dice.sample(NAMES, dice.randint(1, len(NAMES))):
                seen = NodeSnapshot(name, frozenset(each.uid for each in on[name]), tuple(on[name]))
                if name in reasons and known.applies_to(seen):
                    assert not reconcile(cycle.engine, cycle.cluster, task, [seen], 10**9, cycle.now)
                    result = cycle.ask(judge, task, seen)
                    assert (result.record, next(iter(result.tally()), "")) == (None, reasons[name]), seed
                    foreseen.add((bool(reasons[name]), bool(on[name])))
                else:
                    known = standing_after(cycle, task, [seen])
                    reasons = reasons_of(known)
                    result = cycle.ask(judge, task, seen)
                passed += [seen] if result.nodes else []
            if len(passed) > 1 and dice.random() < 0.8:
                steered = cycle.ask(choose, task, *passed).nodes
                passed = [each for each in passed if each.node in steered]
            if passed and dice.random() < 0.6:
                on[dice.choice(passed).node].append(task)
            if dice.random() < 0.3:  # Volcano undoes a placement, or makes one that nobody was asked about.
                on[dice.choice(NAMES)] = dice.choice([[], [pod(f"unasked-{number}", fields=VOLCANO)]])
    assert len(foreseen) == 4, "passes and rejections, on nodes with tasks and without"


def test_no_rejection_is_foreseen_that_rests_on_an_open_hold():
    nodes = [node(f"n{number}", slots=min(number, 1)) for number in range(5)]
    cycle = Cycle(*nodes, policies=[Slots()])
    cycle.filter(pod("from-kube-scheduler", slots=1), {"n4"})
    reasons = reasons_of(standing_after(cycle, taker("first"), [NodeSnapshot("n1"), NodeSnapshot("n2")]))
    assert {name: bool(why) for name, why in reasons.items()} == {
        "n0": True,
        "n1": False,
        "n2": False,
        "n3": False,
    }


def test_nothing_is_foreseen_once_a_node_shows_more_pods_than_the_watch():
    cycle = Cycle(*map(node, NAMES), *deployment(1), five_three_two())
    cycle.cluster.put(SOURCE, SOURCE_KEY, SourceStatus("open", time.time(), True))
    task, unseen = (pod(name, fields=VOLCANO) for name in ("task", "unseen"))
    cycle.put(task)
    cycle.passing(task, "a0", "a1")
    assert reasons_of(standing_after(cycle, task, [NodeSnapshot("a2")]))["a3"] == ""
    assert not standing_after(cycle, task, [NodeSnapshot("b0", frozenset({"unseen"}), (unseen,))]).answers
