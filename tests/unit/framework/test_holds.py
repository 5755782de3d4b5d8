"""Holds on nodes, shown with a policy that counts slots."""

from dataclasses import dataclass

import pytest
from msgspec.structs import replace

from moorage.cluster.kinds import PODS
from moorage.cluster.timestamp import timestamp
from moorage.features.registry import reduce_manifest
from moorage.framework.holds import HOLDS, Hold, Obstacle, open_holds
from moorage.framework.pipeline import preemptible
from tests.volcano import class_limit, member, queue_policy
from tests.world import Slots, World, node, pod, pod_manifest


def world(nodes=2, slots=1, policy=None):
    return World(*(node(f"n{number}", slots=slots) for number in range(nodes)), policies=[policy or Slots()])


def taker(name="new", **options):
    return pod(name, slots=1, **options)


def test_a_hold_counts_against_every_node_it_could_land_on():
    slots = world(slots=2)
    offers = [slots.filter(taker(name)).nodes for name in "abc"]
    assert offers == [{"n0", "n1"}, {"n0", "n1"}, set()]


def test_the_charge_passes_to_the_bound_pod_with_no_gap_and_no_double_count():
    slots = world(slots=2)
    slots.filter(taker("first"))
    slots.put(taker("first", on="n0"))
    assert slots.fits(taker()) == {"n0", "n1"}
    assert slots.fits(pod(slots=2)) == {"n1"}


def test_only_a_young_hold_is_worth_waiting_for():
    slots = world()
    slots.filter(taker("first"))
    assert slots.filter(taker()).worth_waiting
    slots.now += 1
    verdict = slots.filter(taker())
    assert (verdict.obstacle, verdict.worth_waiting) == (Obstacle.HOLDS, False)


def test_a_young_hold_elsewhere_is_not_worth_waiting_for():
    slots = world()
    slots.filter(taker("stuck"), {"n0"})
    slots.now += 5
    slots.filter(taker("young"), {"n1"})
    assert not slots.filter(taker(), {"n0"}).worth_waiting


def test_shortlists_take_the_best_nodes_and_let_a_burst_fan_out():
    slots = world(nodes=12, slots=5)
    slots.add(node("n7", slots=5, score=9))
    offers = [slots.filter(taker(name), shortlist=4).nodes for name in "abc"]
    assert "n7" in offers[0]
    assert len(set().union(*offers)) == 12


def test_a_pod_that_will_wait_at_permit_is_offered_one_node():
    member = taker(**{"scheduling.x-k8s.io/pod-group": "gang"})
    assert len(world().filter(member).nodes) == 1


@pytest.mark.parametrize(
    "spec",
    [
        {"schedulingGroup": {"podGroupName": "train"}},
        {"workloadRef": {"name": "train", "podGroup": "workers"}},
    ],
)
def test_a_native_gang_forms_because_each_pod_holds_one_node(spec):
    slots = world(nodes=4, slots=2)
    members = [pod_manifest(name, slots=1) | {"spec": spec} for name in "abcd"]
    offers = [slots.filter(reduce_manifest(each)[2]).nodes for each in members]
    assert [len(each) for each in offers] == [1, 1, 1, 1]


def test_a_pod_with_nothing_counted_takes_no_hold():
    slots = world()
    slots.filter(pod())
    assert not slots.cluster.all(HOLDS)


def test_a_node_that_the_watch_has_not_shown_is_not_offered():
    assert world().fits(taker(), {"n0", "unknown"}) == {"n0"}
    assert world().filter(taker(), {"unknown"}).obstacle is Obstacle.UNSEEN


def test_a_landing_narrows_the_hold_and_outlasts_it():
    @dataclass(frozen=True)
    class Decided(Slots):
        def assumed_pods(self, cluster):
            return [(each, each.labels["to"]) for each in cluster.all(PODS).values() if each.pending]

    slots = world(policy=Decided())
    slots.filter(taker("first"))
    slots.put(taker("first", to="n1"))
    assert slots.fits(taker()) == {"n0"}
    slots.cluster.put(HOLDS, "first", None)
    assert slots.fits(taker()) == {"n0"}


FAILED = {"unschedulable": "12:00 no room", "version": "5"}
ENDINGS = {
    "bound": ({"node": "n0"}, True),
    "terminating": ({"deleting": True}, True),
    "failed again, for another reason": ({"unschedulable": "12:00 no port", "version": "6"}, True),
    "still carrying its old condition": ({}, False),
    "woken, and so newer, with its old condition": ({"version": "6"}, False),
    "shown by the watch with an older failure": ({"unschedulable": "11:00 no port", "version": "4"}, False),
    "an earlier pod of the same name": ({"uid": "earlier", "node": "n0"}, False),
}


@pytest.mark.parametrize(("change", "over"), ENDINGS.values(), ids=ENDINGS.keys())
def test_when_a_hold_ends(change, over):
    slots, retried = world(), taker(fields=FAILED)
    slots.filter(retried)
    slots.put(replace(retried, **change))
    assert slots.cluster.all(HOLDS)["new"].is_over(slots.cluster, slots.now + 1) == over


def test_a_pod_that_the_watch_has_not_shown_is_not_gone_but_a_deleted_one_is():
    slots = world()
    slots.filter(taker())
    assert open_holds(slots.cluster)
    slots.cluster.put(PODS, slots.put(taker()).key, None)
    assert not open_holds(slots.cluster)


@pytest.mark.parametrize(("priority", "expected"), [(4, {"n1"}), (5, {"n1"}), (6, {"n0", "n1"})])
def test_a_nominated_node_is_charged_against_equal_and_lower_priorities(priority, expected):
    slots = world()
    slots.put(taker("preemptor", fields={"nominated": "n0", "priority": 5}))
    assert slots.fits(taker(fields={"priority": priority})) == expected


def test_preemption_judges_a_node_without_its_victims():
    slots = world(nodes=3)
    slots.put(taker("victim", on="n0"))
    slots.put(taker("stays", on="n1"))
    victims = {"n0": {"victim"}, "n1": {"bystander"}, "n2": set()}
    assert preemptible(slots.attempt(taker()), victims, slots.now) == ["n0", "n2"]
    assert slots.fits(taker()) == {"n2"}


def test_nobody_is_preempted_for_a_pod_that_only_holds_turned_away():
    slots = world()
    slots.put(taker("victim", on="n0"))
    slots.filter(taker("first"), {"n1"})
    slots.filter(taker(), {"n1"})
    assert preemptible(slots.attempt(taker()), {"n0": {"victim"}}, slots.now) == []
    woken = taker(fields={"version": "2"})
    assert preemptible(slots.attempt(woken), {"n0": {"victim"}}, slots.now) == ["n0"]


def test_a_pod_group_that_does_not_exist_is_waited_for_only_at_first():
    world = World(node("n0"), queue_policy(class_limit("a100", 1)))
    orphan = reduce_manifest(member("missing"))[2]
    assert world.filter(orphan).worth_waiting
    world.now += 5
    verdict = world.filter(orphan)
    assert (verdict.obstacle, verdict.worth_waiting) == (Obstacle.UNSEEN, False)


@pytest.mark.parametrize(("age", "is_waited_for"), [(1, True), (5, False)])
def test_a_pod_that_the_watch_showed_long_ago_is_not_waited_for_even_once(age, is_waited_for):
    world = World(node("n0"), queue_policy(class_limit("a100", 1)))
    orphan = world.put(replace(reduce_manifest(member("missing"))[2], created=timestamp(world.now - age)))
    assert world.filter(orphan).worth_waiting is is_waited_for


@pytest.mark.parametrize(("age", "is_overdue"), [(60, False), (929, False), (930, True)])
def test_a_gangs_hold_outlasts_the_longest_wait_at_permit(age, is_overdue):
    gang = pod(**{"scheduling.x-k8s.io/pod-group": "gang"})
    assert Hold(1, gang, 0).is_overdue(World().cluster, age, ttl=30) is is_overdue
    assert Hold(1, pod(), 0).is_overdue(World().cluster, age, ttl=30)
