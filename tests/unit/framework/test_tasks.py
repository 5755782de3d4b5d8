"""Holds under Volcano, which asks node by node."""

from collections import Counter

from msgspec.structs import replace

from moorage.features.registry import reduce_manifest
from moorage.framework.holds import HOLDS, WAITS, Hold
from moorage.framework.volcano.cycle import reconcile
from moorage.framework.volcano.tasks import choose, judge
from moorage.protocol import NodeSnapshot
from tests.e2e.builders import five_three_two, group, spread_policy
from tests.volcano import member, pod_group
from tests.world import Slots, World, deployment, node, pod

VOLCANO = {"scheduler": "volcano"}


class Cycle(World):
    def ask(self, decide, task, *nodes):
        """Each node is a name, or a NodeSnapshot."""
        snapshots = [NodeSnapshot(each) if isinstance(each, str) else each for each in nodes]
        stamp = next(self._numbers)
        changes = reconcile(self.engine, self.cluster, task, snapshots, stamp, self.now)
        result = decide(self.attempt(task), snapshots, changes, stamp, self.now)
        for uid, hold in changes.items():
            self.cluster.put(HOLDS, uid, hold)
        if record := result.record:
            self.cluster.put(HOLDS, task.uid, record if isinstance(record, Hold) else None)
            self.cluster.put(WAITS, task.uid, None if isinstance(record, Hold) else record)
        return result

    def passing(self, task, *nodes):
        return set().union(*(self.ask(judge, task, each).nodes for each in nodes))

    def hold(self, uid):
        return self.cluster.all(HOLDS).get(uid)


def slots(count=3):
    return Cycle(*(node(f"n{number}", slots=1) for number in range(count)), policies=[Slots()])


def taker(name):
    return pod(name, slots=1, fields=VOLCANO)


def test_predicate_passes_every_group_with_a_seat_and_prioritize_steers_to_one():
    cycle = Cycle(node("a1"), node("a2"), node("b1"), node("c1"), *deployment(10), five_three_two())
    groups = Counter()
    for number in range(10):
        task = pod(f"task-{number}", fields=VOLCANO)
        passed = cycle.passing(task, *cycle.cluster.nodes)
        if number == 0:
            assert passed == set(cycle.cluster.nodes)
        steered = cycle.ask(choose, task, *passed).nodes if len(passed) > 1 else passed
        (chosen,) = {name[0] for name in steered}
        groups[chosen] += 1
    assert groups == {"a": 5, "b": 3, "c": 2}


def test_a_task_with_one_candidate_holds_just_that_without_prioritize():
    cycle = slots()
    cycle.passing(taker("first"), "n1")
    assert (cycle.hold("first").node, cycle.hold("first").nodes) == ("n1", {"n1"})


def test_a_task_that_fits_only_after_evictions_passes_and_holds_nothing():
    cycle, busy = slots(), [NodeSnapshot(name, is_busy=True) for name in ("n0", "n1")]
    assert cycle.passing(taker("large"), *busy) == {"n0", "n1"}
    cycle.ask(choose, taker("large"), *busy)
    assert cycle.hold("large") is None


def test_a_hold_widens_once_and_then_costs_no_write():
    cycle, task = slots(5), taker("first")
    writes = [cycle.ask(judge, task, name).record is not None for name in cycle.cluster.nodes]
    assert writes == [True, True, False, False, False]
    assert not cycle.fits(pod("from-kube-scheduler", slots=1))
    cycle.ask(choose, task, *cycle.cluster.nodes)
    assert len(cycle.fits(pod("from-kube-scheduler", slots=1))) == 4


def test_a_wide_hold_rejects_only_the_node_that_shows_the_task():
    cycle = slots()
    cycle.passing(taker("first"), "n0", "n1", "n2")
    assert cycle.passing(taker("second"), "n0", NodeSnapshot("n1", frozenset({"first"})), "n2") == {
        "n0",
        "n2",
    }
    assert cycle.hold("first").nodes == {"n1"}


def test_a_tentative_task_counts_though_it_was_never_asked_about():
    shown = NodeSnapshot("n0", frozenset({"unasked"}), (taker("unasked"),))
    assert slots().passing(taker("second"), shown, "n1") == {"n1"}


def test_a_bound_task_that_volcano_still_shows_as_binding_counts_once():
    cycle = Cycle(node("n0", slots=2), policies=[Slots()])
    cycle.put(replace(taker("bound"), node="n0"))
    assert cycle.passing(taker("second"), NodeSnapshot("n0", frozenset({"bound"}), (taker("bound"),))) == {
        "n0"
    }


def test_a_placement_that_its_node_no_longer_shows_was_undone():
    cycle = slots()
    cycle.passing(taker("first"), "n0")
    assert cycle.passing(taker("second"), "n0") == {"n0"}
    assert cycle.hold("first") is None


def test_another_schedulers_hold_always_counts():
    cycle = slots()
    cycle.filter(pod("from-kube-scheduler", slots=1), {"n0"})
    assert cycle.passing(taker("second"), "n0", "n1") == {"n1"}


def gang(placed):
    members = [member("gang", number, slots=1) for number in range(3)]
    cycle = slots(4)
    cycle.add(pod_group("gang", members=3), *members)
    for number in range(placed):
        cycle.passing(reduce_manifest(members[number])[2], f"n{number}")
    assert len(cycle.cluster.all(HOLDS)) == placed
    cycle.passing(reduce_manifest(member("other", slots=1))[2], "n3")
    return set(cycle.cluster.all(HOLDS))


def test_an_incomplete_gang_is_released_when_volcano_turns_to_another_job():
    assert gang(placed=2) == {"other-0"}


def test_a_whole_gang_keeps_its_holds():
    assert gang(placed=3) == {"gang-0", "gang-1", "gang-2", "other-0"}


def test_overflow_begins_once_the_wanted_group_has_had_no_room_for_a_while():
    policy = spread_policy(group("a"), group("b", 0), whenFull="Overflow")
    cycle = Cycle(node("a1", room=0), node("b1"), node("b2"), *deployment(2), policy)
    first, second = (pod(name, fields=VOLCANO) for name in ("first", "second"))
    assert cycle.passing(first, "b1", "b2") == set()
    cycle.now += 10
    assert cycle.passing(first, "b1", "b2") == {"b1", "b2"}
    assert cycle.passing(second, "b1") == {"b1"}
