"""Pods that no report names yet, reports that have grown old, and nodes that have just failed a pod."""

from itertools import permutations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from moorage.cluster.kinds import PODS
from moorage.cluster.timestamp import timestamp
from moorage.features.topology.keys import HEARTBEAT, REPORT_ERROR
from moorage.features.topology.numa.bounds import surely_fit
from moorage.features.topology.numa.reasons import JUST_REFUSED, NO_ROOM, STALE
from tests.unit.topology.builders import (
    NOW,
    RESTRICTED,
    SINGLE,
    SINGLE_POD,
    Topology,
    cpus,
    fixed,
    machine,
    pod,
    report,
    resource_topology,
    zone,
)


def admitted(world, *containers, bind, **spec):
    """How many replicas the filter lets in, with no report in between."""
    for number in range(200):
        record = world.put(pod(*containers, **spec))
        if not world.filter(record).nodes:
            return number
        if bind:
            world.put(replace(record, node="n"))
    return None


BURSTS = {
    "two free zones take two pods": (SINGLE, cpus(8, 8), [fixed(5)], 2),
    "and four of half the size": (SINGLE, cpus(8, 8), [fixed(4)], 4),
    "a zone that is too small takes none": (SINGLE, cpus(8, 3, 8), [fixed(4)], 4),
    "eight zones fill up to the last CPU": (SINGLE, cpus(*[8] * 8), [fixed(1)], 64),
    "the scarcest resource decides": (SINGLE, [zone(cpu=8, gpu=1), zone(cpu=2, gpu=4)], [fixed(2, gpu=1)], 2),
    "pods with a helper": (
        SINGLE,
        [zone(cpu=8, memory="8Gi")] * 2,
        [fixed(4, "1Gi"), fixed("100m", "64Mi")],
        4,
    ),
    "and on eight zones": (
        SINGLE,
        [zone(cpu=8, memory="64Gi")] * 8,
        [fixed(5, "1Gi"), fixed("100m", "64Mi")],
        8,
    ),
    "whole pods": (SINGLE_POD, cpus(8, 8), [fixed(3), fixed(2)], 2),
    "pods that span two of four zones": (RESTRICTED, cpus(8, 8, 8, 8), [fixed(12)], 2),
}


@pytest.mark.parametrize("bind", [False, True], ids=["held", "bound"])
@pytest.mark.parametrize(("policy", "zones", "containers", "expected"), BURSTS.values(), ids=BURSTS.keys())
def test_burst_before_any_report(policy, zones, containers, expected, bind):
    assert admitted(Topology(machine(), report(*zones, policy=policy)), *containers, bind=bind) == expected


@pytest.mark.parametrize("bind", [False, True], ids=["held", "bound"])
@pytest.mark.parametrize("policy", [SINGLE, SINGLE_POD, RESTRICTED, "BestEffortContainerLevel", "None"])
@pytest.mark.parametrize(("init", "expected"), [(2, 4), (8, 2)], ids=["reused", "kept"])
def test_burst_of_pods_with_an_init_container(policy, init, expected, bind):
    made = report(*cpus(8, 8), policy=policy, overcommit_cpu_manager="static")

    assert admitted(Topology(machine(), made), fixed(4), init=[fixed(init)], bind=bind) == expected


@pytest.mark.parametrize("policy", ["BestEffortContainerLevel", "None"])
@pytest.mark.parametrize("sizes", [("1Gi", "9Gi"), ("9Gi", "1Gi")], ids=["small first", "large first"])
def test_held_pod_and_new_pod_must_not_spoil_each_others_memory_group(policy, sizes):
    made = report(*[zone(memory="8Gi")] * 2, policy=policy, overcommit_memory_manager="Static")
    world = Topology(machine(), made)
    first, second = (pod(fixed("100m", size)) for size in sizes)
    assert world.reason(second) is None

    world.filter(world.put(first))

    assert world.reason(second) == NO_ROOM


def test_pod_is_charged_only_to_zones_that_could_take_it():
    world = Topology(machine(), report(*cpus(4, 8)), pods=[pod(fixed(6), on="n", schedulerName="other")])

    assert world.reason(pod(fixed(4))) is None
    assert world.reason(pod(fixed(5))) == NO_ROOM


def test_pod_waits_if_it_could_take_the_zone_that_a_held_pod_needs():
    world = Topology(machine(), report(*cpus(8, 4)))
    large = world.put(pod(fixed(8)))
    world.filter(large)

    assert world.reason(pod(fixed(4))) == NO_ROOM
    world.put(replace(large, node="n"))
    assert world.reason(pod(fixed(4))) is None


@settings(deadline=None, max_examples=150, derandomize=True)
@given(
    st.lists(st.integers(1, 10), min_size=1, max_size=4),
    st.lists(st.lists(st.integers(1, 6), min_size=1, max_size=2), max_size=5),
)
def test_held_pods_are_all_admitted_in_whatever_order_they_arrive(sizes, shapes):
    world = Topology(machine(), report(*cpus(*sizes)))
    held = [shape for shape in shapes if world.filter(world.put(pod(*map(fixed, shape)))).nodes]

    for order in permutations(held):
        free = list(sizes)
        for need in (need for shape in order for need in shape):
            fitting = [number for number, left in enumerate(free) if left >= need]
            assert fitting, f"the kubelet fails a pod of {order}"
            free[fitting[0]] -= need


pairs = st.tuples(st.integers(0, 4), st.integers(0, 4)).filter(any)


@settings(deadline=None, max_examples=500, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=3),
    pairs,
    st.lists(pairs, max_size=5),
)
def test_counting_never_promises_a_zone_that_some_placement_takes(free, need, earlier):
    if surely_fit(tuple(free), [need], earlier):
        for places in product(range(len(free)), repeat=len(earlier)):
            left = [list(each) for each in free]
            for place, (cpu, memory) in zip(places, earlier, strict=True):
                left[place] = [left[place][0] - cpu, left[place][1] - memory]
            is_possible = min(map(min, left)) >= 0
            assert not is_possible or any(cpu >= need[0] and memory >= need[1] for cpu, memory in left)


def test_many_unreported_pods_of_all_sizes_leave_a_safe_answer():
    pods = [pod(fixed(1 + number % 5), on="n") for number in range(30)]
    world = Topology(machine(), report(*cpus(*[16] * 8)), pods=pods)

    assert world.reason(pod(fixed(16))) == NO_ROOM


def test_report_takes_over_the_charge():
    world = Topology(machine(), report(*cpus(8, 8)), pods=[pod(fixed(4), name=name, on="n") for name in "ab"])
    assert world.reason(pod(fixed(8))) == NO_ROOM

    world.add(report(zone(cpu=8, held={"default/a/a": {"cpu": 4}, "default/b/b": {"cpu": 4}}), zone(cpu=8)))

    assert admitted(world, fixed(8), bind=True) == 1


CONSUMERS = {
    "its pod runs": ("default/a/a", [pod(fixed(4), name="a", on="n")], 4),
    "its pod is being deleted": ("default/a/a", [replace(pod(fixed(4), name="a", on="n"), deleting=True)], 4),
    "its pod is gone": ("default/a/a", [], 8),
    "its pod has finished": (
        "default/a/a",
        [pod(fixed(4), name="a", on="n", status={"phase": "Succeeded"})],
        8,
    ),
    "a namesake has replaced its pod": ("default/a/old", [pod(fixed(1), name="a", on="n")], 7),
    "it is a static pod": (
        "default/a/hash",
        [pod(fixed(1), name="a", on="n", annotations={"kubernetes.io/config.mirror": "hash"})],
        4,
    ),
    "the API server does not know it": ("default/a/", [], 4),
}


@pytest.mark.parametrize(("consumer", "pods", "free"), CONSUMERS.values(), ids=CONSUMERS.keys())
def test_consumer_of_4_cpus_in_8(consumer, pods, free):
    world = Topology(machine(), report(zone(cpu=8, held={consumer: {"cpu": 4}})), pods=pods)

    assert admitted(world, fixed(1), bind=True) == free


def test_preemption_frees_the_victims_zone():
    full = report(zone(cpu=8, held={"default/a/a": {"cpu": 8}}))
    world = Topology(machine(), full, pods=[pod(fixed(8), name="a", on="n")])

    assert world.reason(pod(fixed(8))) == NO_ROOM
    assert world.reason(pod(fixed(8)), victims={"a"}) is None
    assert world.reason(pod(fixed(8))) == NO_ROOM


def started(seconds):
    return {"phase": "Running", "startTime": timestamp(NOW + seconds)}


NAMELESS = {
    "usage covers the pod": (resource_topology(4, 8), started(-60), 3),
    "usage is too small to cover it": (resource_topology(8, 8), started(-60), 3),
    "it started before the write": (resource_topology(4, 8, written=NOW), started(-60), 3),
    "it started after, so the usage is another's": (resource_topology(4, 8, written=NOW), started(60), 2),
    "it has not started": (resource_topology(4, 8, written=NOW), {}, 2),
}


@pytest.mark.parametrize(("made", "status", "room"), NAMELESS.values(), ids=NAMELESS.keys())
def test_resource_topology_with_a_bound_pod(made, status, room):
    world = Topology(machine(), made, pods=[pod(fixed(4), on="n", status=status)])

    assert admitted(world, fixed(4), bind=True) == room


@pytest.mark.parametrize(
    ("when_stale", "fitting", "too_large"),
    [("use", None, NO_ROOM), ("reject", STALE, STALE), ("ignore", None, None)],
)
def test_stale_report(when_stale, fitting, too_large):
    def beating(at):
        return report(zone(cpu=4, capacity={"cpu": 8}), annotations={HEARTBEAT: timestamp(at)})

    def answers():
        return world.reason(pod(fixed(4))), world.reason(pod(fixed(5)))

    world = Topology(machine(), beating(NOW - 299), when_stale=when_stale)
    assert answers() == (None, NO_ROOM)

    world.set_time(NOW + 2)
    assert answers() == (fitting, too_large)

    world.add(beating(NOW))
    assert answers() == (None, NO_ROOM)


def test_only_the_stale_node_is_rejected_and_with_the_agents_words():
    stale = report(*cpus(8), annotations={HEARTBEAT: timestamp(NOW - 999), REPORT_ERROR: "no socket"})
    fresh = report(*cpus(8), name="fresh", annotations={HEARTBEAT: timestamp(NOW)})
    others = report(*cpus(8), name="without-heartbeat")
    world = Topology(
        *map(machine, ["n", "fresh", "without-heartbeat"]), stale, fresh, others, when_stale="reject"
    )

    assert world.fits(pod(fixed(4))) == {"fresh", "without-heartbeat"}
    assert "the agent says: no socket" in world.rejection(pod(fixed(4))).detail


def failed(reason="TopologyAffinityError"):
    return pod(fixed(4), name="failed", on="n", status=started(0) | {"phase": "Failed", "reason": reason})


@pytest.mark.parametrize("deleted", [False, True], ids=["kept", "deleted by its StatefulSet"])
def test_node_that_failed_a_pod_is_avoided_for_that_demand_for_a_while(deleted):
    world = Topology(machine(), machine("other"), report(*cpus(8, 8)))
    assert world.fits(pod(fixed(4))) == {"n", "other"}

    world.put(failed())
    if deleted:
        world.cluster.put(PODS, "default/failed", None)

    assert world.fits(pod(fixed(4))) == {"other"}
    assert world.rejection(pod(fixed(4))) == JUST_REFUSED
    assert world.fits(pod(fixed(2))) == {"n", "other"}
    world.set_time(NOW + 301)
    assert world.fits(pod(fixed(4))) == {"n", "other"}


@pytest.mark.parametrize("reason", ["SMTAlignmentError", "UnexpectedAdmissionError"])
def test_node_is_avoided_after_a_manager_failed_the_pod(reason):
    assert Topology(machine(), pods=[failed(reason)]).rejection(pod(fixed(4))) == JUST_REFUSED


def test_node_that_refused_half_a_core_is_avoided_for_every_odd_number_of_cpus():
    status = started(0) | {"phase": "Failed", "reason": "SMTAlignmentError"}
    world = Topology(machine(), resource_topology(8, 8), pods=[pod(fixed(3), on="n", status=status)])

    assert world.rejection(pod(fixed(2), init=[fixed(1)])) == JUST_REFUSED
    assert world.rejection(pod(fixed(2), fixed("500m"))) is None


def test_node_is_avoided_even_without_a_report_but_not_after_other_failures():
    assert Topology(machine(), pods=[failed()]).rejection(pod(fixed(4))) == JUST_REFUSED
    assert Topology(machine(), pods=[failed("Evicted")]).rejection(pod(fixed(4))) is None


@pytest.mark.parametrize(("victims", "expected"), [("ab", None), ("a", NO_ROOM), ("ac", NO_ROOM)])
def test_preemption_frees_what_a_resource_topology_counts_for_the_victims(victims, expected):
    ages = {"a": -60, "b": -60, "c": 60}
    pods = [pod(fixed(4), name=name, on="n", status=started(age)) for name, age in ages.items()]
    world = Topology(machine(), resource_topology(0, written=NOW), pods=pods[: 3 if "c" in victims else 2])

    assert world.reason(pod(fixed(8))) == NO_ROOM
    assert world.reason(pod(fixed(8)), victims=set(victims)) == expected


def test_resource_that_the_exporter_does_not_track_does_not_make_a_pod_count_twice():
    made = resource_topology(3, 8, written=NOW)
    for each in made["zones"]:
        each["resources"].append(
            {"name": "memory", "capacity": "8Gi", "allocatable": "8Gi", "available": "8Gi"}
        )
    world = Topology(machine(), made, pods=[pod(fixed(5, "1Gi"), on="n", status=started(-60))])

    assert admitted(world, fixed(5), bind=True) == 1


@pytest.mark.parametrize(("size", "later"), [(5, None), (6, NO_ROOM)], ids=["as large", "larger"])
def test_pod_that_started_after_the_last_write_is_in_the_usage_after_a_while(size, later):
    made = resource_topology(3, 8, written=NOW - 999)
    world = Topology(machine(), made, pods=[pod(fixed(size), on="n", status=started(0))])
    world.set_time(NOW + 170)
    assert world.reason(pod(fixed(5))) == NO_ROOM

    world.set_time(NOW + 240)
    assert world.reason(pod(fixed(5))) == later


@pytest.mark.parametrize(
    ("annotations", "free"), [({}, 2), ({HEARTBEAT: timestamp(NOW)}, 8)], ids=["Katalyst's", "the agent's"]
)
def test_report_that_names_a_pod_for_its_device_alone(annotations, free):
    made = report(zone(cpu=8, gpu=2, held={"default/a/a": {"gpu": 1}}), annotations=annotations)
    world = Topology(machine(), made, pods=[pod(fixed(6, gpu=1), name="a", on="n")])

    assert world.reason(pod(fixed(1, gpu=1))) is None
    assert admitted(world, fixed(1), bind=True) == free
