"""An answer given in advance must be the one that a worker would give."""

import json
from random import Random

import pytest

from moorage.engine.cycle import reconcile
from moorage.engine.standing import standing
from moorage.engine.tasks import choose, judge
from moorage.model.sighting import Sighting
from moorage.policies.spread.policy import Spread
from tests.e2e.builders import five_three_two
from tests.unit.engine.test_tasks import VOLCANO, Cycle
from tests.world import Slots, deployment, node, pod

NAMES = [f"{group}{number}" for group in "abcx" for number in range(4)]


def standing_after(cycle, task, sightings):
    changes = reconcile(cycle.engine, cycle.cluster, task, sightings, 10**9, cycle.now)
    case = cycle.case(task)
    return standing(case, judge(case, sightings, changes, 10**9, cycle.now), changes)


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
                seen = Sighting(name, frozenset(each.uid for each in on[name]), tuple(on[name]))
                if name in reasons and known.foresees(seen):
                    assert not reconcile(cycle.engine, cycle.cluster, task, [seen], 10**9, cycle.now)
                    ruling = cycle.ask(judge, task, seen)
                    assert (ruling.record, next(iter(ruling.fit.tally()), "")) == (None, reasons[name]), seed
                    foreseen.add((bool(reasons[name]), bool(on[name])))
                else:
                    known = standing_after(cycle, task, [seen])
                    reasons = {each: why for why, raw in known.answers for each in json.loads(bytes(raw))}
                    ruling = cycle.ask(judge, task, seen)
                passed += [seen] if ruling.fit.nodes else []
            if len(passed) > 1 and dice.random() < 0.8:
                steered = cycle.ask(choose, task, *passed).fit.nodes
                passed = [each for each in passed if each.node in steered]
            if passed and dice.random() < 0.6:
                on[dice.choice(passed).node].append(task)
            if dice.random() < 0.3:  # Volcano undoes a placement, or makes one that nobody was asked about.
                on[dice.choice(NAMES)] = dice.choice([[], [pod(f"unasked-{number}", fields=VOLCANO)]])
    assert len(foreseen) == 4, "passes and rejections, on nodes with tasks and without"
