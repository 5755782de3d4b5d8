"""The filter answers as the kubelet would admit."""

import pytest

from moorage.features.topology.numa.reasons import INVALID, NO_REPORT, NO_ROOM, TOO_SMALL, UNEVEN
from tests.unit.topology.builders import (
    RESTRICTED,
    RESTRICTED_POD,
    SINGLE,
    SINGLE_POD,
    Topology,
    cpus,
    fixed,
    flexible,
    machine,
    pod,
    report,
    resource_topology,
    sidecar,
    zone,
)

TAKEN = "default/there/there"


def partly_used(*used, size=8):
    return [zone(cpu=size, held={TAKEN: {"cpu": each}}) for each in used]


def reason(made, record):
    return Topology(
        machine(), made, pods=[pod(fixed(1), name="there", on="n")] if TAKEN in str(made) else []
    ).reason(record)


WHAT_IS_ALIGNED = {
    "whole CPUs": (pod(fixed(5)), TOO_SMALL),
    "exactly a zone": (pod(fixed(4, "4Gi", hugepages="2Gi", gpu=1)), None),
    "not fractional CPUs": (pod(fixed("4500m")), None),
    "not the CPUs of a Burstable pod": (pod(flexible(cpu=5, memory="5Gi")), None),
    "not a Guaranteed container beside a Burstable one": (pod(fixed(5), flexible(cpu=1)), None),
    "memory, even beside fractional CPUs": (pod(fixed("100m", "5Gi")), TOO_SMALL),
    "huge pages": (pod(fixed(1, hugepages="3Gi")), TOO_SMALL),
    "not the huge pages of a Burstable pod": (pod(flexible(cpu=1, hugepages="3Gi")), None),
    "devices of a BestEffort pod": (pod(flexible(gpu=2)), TOO_SMALL),
    "not ephemeral storage": (pod(fixed(4, storage="100Gi")), None),
    "not a device that no zone lists": (pod(fixed(4, **{"example.com/other": 9})), None),
    "not the CPUs or memory of a pod with pod-level resources": (
        pod(fixed(5, "5Gi"), **fixed(5, "5Gi")),
        None,
    ),
    "but its devices": (pod(fixed(1, gpu=2), **fixed(1)), TOO_SMALL),
    "empty pod-level resources change nothing": (pod(fixed(5), resources={}), TOO_SMALL),
    "not overhead": (pod(fixed(4), overhead={"cpu": "1"}), None),
}


@pytest.mark.parametrize("policy", [SINGLE, SINGLE_POD])
@pytest.mark.parametrize(("record", "expected"), WHAT_IS_ALIGNED.values(), ids=WHAT_IS_ALIGNED.keys())
def test_what_is_aligned(policy, record, expected):
    each = zone(cpu=4, memory="4Gi", hugepages="2Gi", gpu=1)

    assert reason(report(each, each, policy=policy), record) == expected


ADMISSION = {
    "one zone has room": (SINGLE, partly_used(6, 4), pod(fixed(4)), None),
    "room is split over zones": (SINGLE, partly_used(5, 5), pod(fixed(4)), NO_ROOM),
    "free CPUs and the free device are apart": (
        SINGLE,
        [zone(cpu=8), zone(cpu=2, gpu=1)],
        pod(fixed(4, gpu=1)),
        NO_ROOM,
    ),
    "containers may take different zones": (SINGLE, cpus(4, 4), pod(fixed(4), fixed(4)), None),
    "a pod may not": (SINGLE_POD, cpus(4, 4), pod(fixed(4), fixed(4)), TOO_SMALL),
    "containers take the lowest zone, in order": (SINGLE, cpus(4, 8), pod(fixed(4), fixed(8)), None),
    "even if the next one needed it": (SINGLE, cpus(8, 4), pod(fixed(4), fixed(8)), NO_ROOM),
    "an init container must fit": (SINGLE, partly_used(4, 4), pod(fixed(1), init=[fixed(5)]), NO_ROOM),
    "its CPUs are reused": (SINGLE, cpus(4), pod(fixed(4), init=[fixed(4), fixed(3)]), None),
    "which ties the app to its zone": (SINGLE, cpus(2, 8), pod(fixed(4), init=[fixed(1)]), NO_ROOM),
    "until they are used up": (SINGLE, cpus(2, 8), pod(fixed(2), fixed(8), init=[fixed(1)]), None),
    "a sidecar keeps its CPUs": (SINGLE, cpus(4), pod(fixed(4), init=[sidecar(fixed(1))]), NO_ROOM),
    "a pod needs its largest init container": (
        SINGLE_POD,
        cpus(4),
        pod(fixed(1), init=[fixed(5)]),
        TOO_SMALL,
    ),
    "not the sum with the app": (SINGLE_POD, cpus(4), pod(fixed(2), fixed(2), init=[fixed(4)]), None),
    "but with earlier sidecars": (
        SINGLE_POD,
        cpus(4),
        pod(fixed(1), init=[sidecar(fixed(1)), fixed(4)]),
        TOO_SMALL,
    ),
    "fractional containers add nothing": (SINGLE_POD, cpus(4), pod(fixed(4), fixed("500m")), None),
    "restricted spans what no zone holds": (RESTRICTED, cpus(8, 8), pod(fixed(12)), None),
    "also for a pod": (RESTRICTED_POD, cpus(8, 8), pod(fixed(6), fixed(6)), None),
    "but not what one zone would": (RESTRICTED, partly_used(5, 5), pod(fixed(4)), NO_ROOM),
    "nor three zones where two would do": (RESTRICTED, partly_used(3, 3, 3), pod(fixed(12)), NO_ROOM),
    "any two zones will do": (RESTRICTED, partly_used(2, 8, 2), pod(fixed(12)), None),
    "a container can follow one that spans": (RESTRICTED, cpus(8, 8), pod(fixed(12), fixed(4)), None),
    "more than the machine": (RESTRICTED, cpus(8, 8), pod(fixed(17)), TOO_SMALL),
    "reserved CPUs count towards a zone's size": (
        RESTRICTED,
        [zone(cpu=7, capacity={"cpu": 8})] * 2,
        pod(fixed(8)),
        NO_ROOM,
    ),
    "CPUs span two zones and the device one": (
        RESTRICTED,
        [zone(cpu=8, gpu=1)] * 2,
        pod(fixed(12, gpu=1)),
        UNEVEN,
    ),
    "both span two": (RESTRICTED, [zone(cpu=8, gpu=1)] * 2, pod(fixed(12, gpu=2)), None),
    "memory spans two": (RESTRICTED, [zone(cpu=8, memory="8Gi")] * 2, pod(fixed(12, "12Gi")), None),
    "not a zone with other pinned memory": (
        RESTRICTED,
        [zone(cpu=8, memory="8Gi", held={TAKEN: {"memory": "1Gi"}}), zone(cpu=8, memory="8Gi")],
        pod(fixed(12, "12Gi")),
        NO_ROOM,
    ),
}


@pytest.mark.parametrize(("policy", "zones", "record", "expected"), ADMISSION.values(), ids=ADMISSION.keys())
def test_admission(policy, zones, record, expected):
    assert reason(report(*zones, policy=policy), record) == expected


@pytest.mark.parametrize("policy", ["None", "none", "BestEffortPodLevel", "NumericContainerLevel", "Novel"])
def test_other_policies_reject_nothing_unless_a_manager_is_known_to_pin(policy):
    world = Topology(
        machine(),
        machine("strict"),
        machine("silent"),
        report(*cpus(4), policy=policy),
        report(*cpus(4), name="strict"),
    )

    assert world.fits(pod(fixed(5))) == {"n", "silent"}


def test_manager_that_is_off_aligns_nothing():
    each = zone(cpu=4, memory="4Gi")

    assert reason(report(each, each, overcommit_cpu_manager="none"), pod(fixed(5))) is None
    assert reason(report(each, each, overcommit_memory_manager="None"), pod(fixed(1, "5Gi"))) is None
    assert reason(report(each, each, overcommit_memory_manager="None"), pod(fixed(5))) == TOO_SMALL


UNCONCERNED = {
    "no report": ([], pod(fixed(4))),
    "no policy that rejects, and no manager known to pin": (
        [report(*cpus(8), policy="BestEffortPodLevel")],
        pod(fixed(4)),
    ),
    "nothing to pin": ([report(*cpus(8))], pod(flexible(cpu=4))),
    "nothing that any node aligns": ([report(*cpus(8))], pod(fixed("500m", gpu=1))),
}


@pytest.mark.parametrize(("reports", "record"), UNCONCERNED.values(), ids=UNCONCERNED.keys())
def test_pod_is_no_concern_and_takes_no_hold(reports, record):
    assert not Topology(machine(), *reports).attempt(record).concerned


def test_rejection_gives_the_numbers():
    world = Topology(
        machine(),
        report(zone(cpu=4, memory="8Gi"), zone(cpu=3, memory="7680Mi")),
        pods=[pod(fixed(4), on="n")],
    )

    assert world.rejection(pod(fixed(4, "2Gi"))).detail == (
        "needs 4 cpu and 2Gi memory under single-numa-node; free in zone 0: 0 cpu and 8Gi memory,"
        " in zone 1: 3 cpu and 7.5Gi memory; pods not reported yet: 1"
    )


NRT_POLICIES = {
    "container scope by default": ({}, None),
    "pod scope": ({"topologyManagerScope": "pod"}, TOO_SMALL),
    "restricted": ({"topologyManagerPolicy": "restricted", "topologyManagerScope": "pod"}, None),
    "none by default": ({"topologyManagerPolicy": "", "topologyManagerScope": "pod"}, None),
}


@pytest.mark.parametrize(("attributes", "expected"), NRT_POLICIES.values(), ids=NRT_POLICIES.keys())
def test_resource_topology_attributes(attributes, expected):
    assert reason(resource_topology(8, 8, **attributes), pod(fixed(6), fixed(6))) == expected


def test_resource_topology_attributes_override_the_deprecated_list():
    deprecated = {"topologyPolicies": [SINGLE_POD]}
    record = pod(fixed(6), fixed(6))

    assert reason(resource_topology(8, 8, topologyManagerPolicy="") | deprecated, record) == TOO_SMALL
    assert reason(resource_topology(8, 8, topologyManagerScope="container") | deprecated, record) is None


def test_only_zones_of_type_node_are_read():
    made = resource_topology(3, 8)
    made["zones"][1] |= {"type": "Socket", "name": "socket-0"}

    assert reason(made, pod(fixed(4))) == NO_ROOM


@pytest.mark.parametrize(("policy", "expected"), [(SINGLE, None), ("None", NO_ROOM)])
def test_custom_node_resource_wins_if_it_states_a_policy(policy, expected):
    world = Topology(machine(), report(*cpus(8), policy=policy), resource_topology(1))

    assert world.reason(pod(fixed(4))) == expected


def with_zones(*zones):
    return report() | {"status": {"topologyPolicy": SINGLE, "topologyZone": list(zones)}}


MALFORMED = {
    "no quantity": (report(zone(cpu="many")), "zone 0: cpu: 'many' is not a quantity"),
    "negative": (report(zone(cpu=-4)), "zone 0: cpu: -4 is negative"),
    "zone without a number": (with_zones({"type": "Numa", "name": "left"}), "'left' is not the number"),
    "zone twice": (with_zones(*[{"type": "Numa", "name": "0"}] * 2), "listed twice"),
    "too many zones": (report(*cpus(*[1] * 65)), "more than a kubelet's 64"),
    "children of another type": (
        with_zones({"type": "Socket", "children": "none"}),
        "children: Expected `array",
    ),
    "consumer": (report(zone(cpu=8, held={"web": {"cpu": 1}})), "'web' is not namespace/name/uid"),
    "heartbeat": (report(*cpus(8), annotations={"moorage.dev/heartbeat": "now"}), "'now' is not a time"),
    "too many CPUs": (report(zone(cpu=10**9)), "more than the 8192 CPUs"),
    "cores": (
        report(zone(cpu=8) | {"attributes": [{"name": "moorage.dev/cores", "value": "[0]"}]}),
        "zone 0: moorage.dev/cores: Expected `array`",
    ),
    "NodeResourceTopology": (resource_topology("lots"), "zone node-0: cpu: 'lots' is not a quantity"),
}


@pytest.mark.parametrize(("made", "cause"), MALFORMED.values(), ids=MALFORMED.keys())
def test_malformed_report_fails_its_own_node_and_says_why(made, cause):
    world = Topology(machine(), machine("other"), made)

    assert world.fits(pod(fixed(1))) == {"other"}
    assert world.reason(pod(fixed(1))) == INVALID
    assert cause in world.rejection(pod(fixed(1))).detail
    assert world.fits(pod(flexible(cpu=1))) == {"n", "other"}


def test_selected_nodes_can_be_made_to_wait_for_their_report():
    world = Topology(machine(labels={"pins": "yes"}), machine("other"), require_report_on={"pins": "yes"})
    assert world.fits(pod(flexible(cpu=1))) == {"n", "other"}
    assert world.fits(pod(fixed(1))) == {"other"}

    world.add(report(policy="none"))
    assert world.rejection(pod(fixed(1))) == NO_REPORT

    world.add(report(*cpus(8), policy="None"))
    assert world.fits(pod(fixed(1))) == {"n", "other"}
