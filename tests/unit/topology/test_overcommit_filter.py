"""The overcommit filter: Katalyst's cases, and the defects that it must not share."""

import pytest
from msgspec.structs import replace

from moorage.cluster.kinds import PODS
from moorage.cluster.pinning import at_once, pins_of
from moorage.features.topology.keys import MANAGED
from moorage.features.topology.kinds import NODE_REPORTS
from moorage.features.topology.overcommit.ledger import INVALID, ledger_of, usage_of
from moorage.features.topology.overcommit.policy import PINNED_MEMORY, TOO_LITTLE_CPU, TOO_LITTLE_MEMORY
from moorage.features.topology.overcommit_records import effective_ratio, scale
from moorage.framework.holds import HOLDS
from tests.unit.topology.builders import (
    Topology,
    fixed,
    flexible,
    katalyst,
    machine,
    pod,
    report,
    sidecar,
)


def managers(cpu="static", memory="None", name="n"):
    return report(name=name, policy="None", overcommit_cpu_manager=cpu, overcommit_memory_manager=memory)


def doubled(*pods, real=8):
    """A node with the static policy at a ratio of 2."""
    node = machine(cpu=2 * real, cpu_overcommit_ratio=2, original_allocatable_cpu=real)
    return Topology(node, managers(), pods=pods)


UPSTREAM = [
    ("none", "None", "1.0", "16000", 24, 0, None),
    ("static", "None", "1.0", "16000", 24, 4, None),
    ("static", "None", "1.0", "16000m", 24, 8, TOO_LITTLE_CPU),
    ("none", "Static", "1.5", "16000", 0, 0, PINNED_MEMORY),
]


@pytest.mark.parametrize(
    ("cpu", "memory", "memory_ratio", "original", "requested", "pinned", "expected"), UPSTREAM
)
def test_burstable_pod_of_4_cpus(cpu, memory, memory_ratio, original, requested, pinned, expected):
    node = machine(
        cpu=32,
        cpu_overcommit_ratio="2.0",
        memory_overcommit_ratio=memory_ratio,
        original_allocatable_cpu=original,
    )
    pods = [pod(flexible(cpu=requested - pinned), on="n"), *(pod(fixed(1), on="n") for _ in range(pinned))]

    assert Topology(node, managers(cpu, memory), pods=pods).reason(pod(flexible(cpu=4))) == expected


USAGES = {
    "request 2 with limit 4": (
        pod({"resources": {"requests": {"cpu": "2"}, "limits": {"cpu": "4"}}}),
        0,
        2000,
    ),
    "Guaranteed 4": (pod(fixed(4)), 4000, 4000),
    "a fractional container is shared": (pod(fixed(4), fixed("1500m")), 4000, 5500),
    "the largest init container": (pod(fixed(1), fixed(1), init=[fixed(3)]), 3000, 3000),
    "a sidecar adds to the app": (pod(fixed(2), init=[sidecar(fixed(1))]), 3000, 3000),
    "overhead is shared": (pod(fixed(2), overhead={"cpu": "250m"}), 2000, 2250),
}


@pytest.mark.parametrize(("record", "exclusive", "requested"), USAGES.values(), ids=USAGES.keys())
def test_usage(record, exclusive, requested):
    assert (usage_of(record).exclusive_cpu, usage_of(record).cpu) == (exclusive, requested)
    assert at_once(pins_of(record)).get("cpu", 0) == exclusive


def test_pinned_cpus_count_once_from_hold_to_release():
    def check(pinned, shared):
        room = (16 - pinned) * 2 - shared
        assert world.reason(pod(flexible(cpu=room))) is None
        assert world.reason(pod(flexible(cpu=f"{room}001m"))) == TOO_LITTLE_CPU

    world = doubled(real=16)
    pods = [pod({}), pod(flexible(cpu=4), fixed(2)), pod(fixed(4)), pod(fixed(4), init=[fixed(1)])]
    for each in pods:
        assert world.filter(world.put(each)).nodes
    check(pinned=8, shared=6)

    for each in pods:
        world.put(replace(each, node="n"))
    assert ledger_of(world.view()).used.exclusive_cpu == 8000
    check(pinned=8, shared=6)

    for each in pods:
        world.cluster.put(PODS, each.key, None)
    check(pinned=0, shared=0)


def test_hold_that_ends_without_a_binding_leaves_no_charge():
    world = doubled()
    first = world.put(pod(fixed(8)))
    world.filter(first)
    assert world.reason(pod(fixed(1))) == TOO_LITTLE_CPU

    world.cluster.put(HOLDS, first.uid, None)

    assert world.reason(pod(fixed(8))) is None


PINNING = {
    "every real CPU": ([], pod(fixed(8)), None),
    "one more": ([], pod(fixed(9)), TOO_LITTLE_CPU),
    "what shared pods leave": ([pod(flexible(cpu=8), on="n")], pod(fixed(4)), None),
    "more than that": ([pod(flexible(cpu="8001m"), on="n")], pod(fixed(4)), TOO_LITTLE_CPU),
    "a fractional container counts too": ([], pod(fixed(8), fixed("100m")), TOO_LITTLE_CPU),
    "and overhead": ([], pod(fixed(8), overhead={"cpu": "1m"}), TOO_LITTLE_CPU),
    "and a sidecar": ([], pod(fixed(8), init=[sidecar(fixed(1))]), TOO_LITTLE_CPU),
    "a finished pod does not": ([pod(fixed(8), on="n", status={"phase": "Failed"})], pod(fixed(8)), None),
}


@pytest.mark.parametrize(("pods", "record", "expected"), PINNING.values(), ids=PINNING.keys())
def test_pinning_on_8_cpus_shown_as_16(pods, record, expected):
    assert doubled(*pods).reason(record) == expected


def test_rejection_gives_the_numbers():
    assert doubled(pod(fixed(6), on="n")).rejection(pod(fixed(3))).detail == (
        "needs 6 to pin 3, and 4 is free at ratio 2; the machine has 8, 6 pinned"
    )


def test_static_policy_is_forgotten_with_its_report():
    world = doubled()
    world.add(managers("none"))
    assert world.reason(pod(fixed(9))) is None

    world.add(managers("static"))
    assert world.reason(pod(fixed(9))) == TOO_LITTLE_CPU

    world.cluster.put(NODE_REPORTS, "n", None)
    assert world.reason(pod(fixed(9))) is None


def test_pod_without_a_cpu_request_skips_the_memory_rule():
    world = Topology(machine(memory_overcommit_ratio=2), managers(memory="Static"))

    assert world.reason(pod(flexible(memory="1Gi"))) is None
    assert world.reason(pod(flexible(cpu="1m"))) == PINNED_MEMORY


UNCONCERNED = {
    "no ratio": [machine(), managers()],
    "a ratio of 1": [machine(cpu_overcommit_ratio=1), managers()],
    "Katalyst's leftovers": [machine(cpu_overcommit_ratio=1, original_allocatable_cpu=2), managers()],
    "unreadable ones": [machine(original_allocatable_cpu="lots")],
    "no report": [machine(cpu_overcommit_ratio=2)],
    "nothing is pinned": [machine(cpu_overcommit_ratio=2, memory_overcommit_ratio=2), managers("none")],
    "another node pins": [machine(cpu_overcommit_ratio=2), machine("other"), managers(name="other")],
}


@pytest.mark.parametrize("manifests", UNCONCERNED.values(), ids=UNCONCERNED.keys())
def test_pod_is_no_concern_where_the_schedulers_own_check_is_enough(manifests):
    assert not Topology(*manifests).attempt(pod(fixed(4))).concerned


def test_lowered_ratio_is_enforced_while_the_node_still_shows_more():
    node = machine(
        cpu=16,
        memory="16Gi",
        cpu_overcommit_ratio=1.5,
        original_allocatable_cpu=8,
        original_allocatable_memory="8Gi",
    )
    world = Topology(node, pods=[pod(flexible(cpu=10, memory="7Gi"), on="n")])

    assert world.reason(pod(flexible(cpu=2, memory="1Gi"))) is None
    assert world.reason(pod(flexible(cpu="2001m"))) == TOO_LITTLE_CPU
    assert world.reason(pod(flexible(memory="1025Mi"))) == TOO_LITTLE_MEMORY


def test_realtime_ratio_is_honoured():
    world = doubled(pod(flexible(cpu=10), on="n"))
    assert world.reason(pod(flexible(cpu=3))) is None

    world.add(
        machine(cpu=16, cpu_overcommit_ratio=2, realtime_cpu_overcommit_ratio=1.5, original_allocatable_cpu=8)
    )

    assert world.reason(pod(flexible(cpu=3))) == TOO_LITTLE_CPU


@pytest.mark.parametrize(
    ("configured", "realtime", "expected"),
    [
        (None, "3", 1),
        ("2", None, 2),
        ("2", "1.5", 1.5),
        ("2", "3", 2),
        ("0.5", None, 1),
        ("2", "0.5", 1),
        ("2", "fast", 1),
        ("2", "NaN", 1),
    ],
)
def test_effective_ratio(configured, realtime, expected):
    given = {"cpu_overcommit_ratio": configured, "realtime_cpu_overcommit_ratio": realtime}

    assert (
        effective_ratio(katalyst(**{key: value for key, value in given.items() if value}), "cpu") == expected
    )


def test_scaling_truncates_a_float_and_leaves_ratio_1_exact():
    assert scale(12_000, 1.15) == 13_799
    assert scale(2**60 + 1, 1.0) == 2**60 + 1


BAD_ANNOTATIONS = [
    *(
        ("cpu_overcommit_ratio", text)
        for text in ("two", "", "1,5", "1_0", "NaN", "inf", "1e999", "-2", "150")
    ),
    ("memory_overcommit_ratio", "nan"),
    ("original_allocatable_cpu", "lots"),
    ("original_allocatable_cpu", "-1"),
]


@pytest.mark.parametrize(("key", "value"), BAD_ANNOTATIONS)
def test_bad_annotation_fails_its_own_node_and_says_why(key, value):
    world = Topology(machine(**{"cpu_overcommit_ratio": 2, key: value}), machine("other"))
    record = pod(flexible(cpu=1))

    assert world.fits(record) == {"other"}
    assert world.reason(record) == INVALID
    assert f"{key}: {value!r} is " in world.rejection(record).detail


IRREGULAR = {
    "invalid": (machine(cpu_overcommit_ratio="NaN"), INVALID),
    "draining": (machine(cpu=16, labels={MANAGED: "true"}, original_allocatable_cpu=8), TOO_LITTLE_CPU),
}


@pytest.mark.parametrize(("node", "reason"), IRREGULAR.values(), ids=IRREGULAR.keys())
def test_one_irregular_node_makes_no_pod_take_a_hold(node, reason):
    world, record = Topology(node, machine("other")), pod(flexible(cpu=9))

    assert world.reason(record) == reason
    assert world.filter(record).nodes == {"other"}
    assert not world.cluster.all(HOLDS)


def test_pinned_cpus_of_a_draining_node_are_still_held():
    world = Topology(machine(cpu=16, labels={MANAGED: "true"}, original_allocatable_cpu=8), managers())

    assert world.filter(world.put(pod(fixed(8)))).nodes
    assert world.reason(pod(fixed(1))) == TOO_LITTLE_CPU
