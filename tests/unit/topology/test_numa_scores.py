"""The four strategies, and the settings."""

import pytest

from moorage.errors import UserError
from moorage.features.registry import load_config
from tests.unit.topology.builders import (
    RESTRICTED,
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

TWO = report(zone(cpu=8, memory="16Gi"), zone(cpu=4, memory="8Gi"))
SMALL = pod(fixed(2, "1Gi"))
NEAR_AND_FAR = [[10, 12, 30], [12, 10, 30], [30, 30, 10]]

SCORES = {
    # (50 + 87) // 2, in the smaller zone.
    "least allocated takes the worst zone": ("leastAllocated", TWO, SMALL, 68),
    # (25 + 6) // 2, in the larger.
    "so does most allocated": ("mostAllocated", TWO, SMALL, 15),
    # The shares are 0.5 and 0.125, whose sample variance is 0.0703.
    "balanced": ("balanced", TWO, SMALL, 92),
    "balanced skips a zone that is too small": ("balanced", TWO, pod(fixed(6, "12Gi")), 100),
    "balanced with one resource": ("balanced", report(*cpus(8)), SMALL, 100),
    "a zone that scores 0 is skipped": ("leastAllocated", report(*cpus(8, 1, 0)), SMALL, 75),
    "a term that does not fit is 0": ("mostAllocated", report(zone(cpu=1, memory="2Gi")), SMALL, 25),
    "containers are averaged, init included": (
        "leastAllocated",
        report(*cpus(8)),
        pod(fixed(2), init=[fixed(4)]),
        62,
    ),
    "a pod is scored whole": (
        "leastAllocated",
        report(*cpus(8), policy=SINGLE_POD),
        pod(fixed(2), fixed(4)),
        25,
    ),
    "restricted is scored too": ("leastAllocated", report(*cpus(8), policy=RESTRICTED), SMALL, 75),
    "best effort is not": ("leastAllocated", report(*cpus(8), policy="BestEffortPodLevel"), SMALL, 0),
    "one zone": ("fewestZones", resource_topology(8, 8), SMALL, 100 - 12 + 6),
    "under any policy": (
        "fewestZones",
        resource_topology(1, 1, topologyManagerPolicy="none"),
        SMALL,
        100 - 24 + 6,
    ),
    "the closest two": ("fewestZones", resource_topology(4, 4, 4, costs=NEAR_AND_FAR), pod(fixed(6)), 82),
    "two that are far apart": (
        "fewestZones",
        resource_topology(4, 0, 4, costs=NEAR_AND_FAR),
        pod(fixed(6)),
        76,
    ),
    "the worst container": ("fewestZones", resource_topology(4, 4), pod(fixed(2), fixed(5)), 82),
    "no fit": ("fewestZones", resource_topology(1, 1), pod(fixed(3)), 0),
    "a larger machine": ("fewestZones", resource_topology(8, topologyManagerMaxNUMANodes="16"), SMALL, 97),
}


@pytest.mark.parametrize(("strategy", "made", "record", "expected"), SCORES.values(), ids=SCORES.keys())
def test_score_out_of_100(strategy, made, record, expected):
    assert Topology(machine(), made, strategy=strategy).scores(record).get("n", 0) == pytest.approx(
        expected / 10
    )


def test_resource_weights():
    world = Topology(machine(), TWO, resource_weights={"cpu": 3})

    assert world.scores(SMALL) == {"n": pytest.approx((3 * 50 + 87) // 4 / 10)}


def test_unreported_pods_lower_the_score_and_a_node_without_a_report_gets_none():
    world = Topology(machine(), machine("silent"), report(*cpus(8)), pods=[pod(fixed(4), on="n")])

    assert world.scores(SMALL) == {"n": 5}


def test_distances_are_read_from_the_agents_report():
    zones = [
        each
        | {
            "attributes": [
                {"name": "moorage.dev/distances", "value": ",".join(map("{}={}".format, range(3), row))}
            ]
        }
        for each, row in zip(cpus(4, 0, 4), NEAR_AND_FAR, strict=True)
    ]

    assert Topology(machine(), report(*zones), strategy="fewestZones").scores(pod(fixed(6))) == {"n": 7.6}


@pytest.mark.parametrize(("mode", "audited"), [("Audit", {"numa"}), ("Off", set())])
def test_policy_can_be_audited_or_turned_off(mode, audited):
    world = Topology(machine(), report(*cpus(4)), mode=mode)

    assert world.fits(pod(fixed(5))) == {"n"}
    assert world.engine.audits(pod(fixed(5)), world.cluster).keys() == audited


BAD_SETTINGS = {
    "numa: {strategy: densest}": "numa.strategy: Invalid enum value 'densest'",
    "numa: {staleAfter: 0s}": "staleAfter must be above zero",
    "numa: {avoidFor: 5}": "numa.avoidFor: 5 is not a duration",
    "numa: {resourceWeights: {cpu: 0}}": "numa.resourceWeights",
    "overcommit: {ratio: 2}": "overcommit: unknown key `ratio`",
}


@pytest.mark.parametrize(("text", "message"), BAD_SETTINGS.items())
def test_bad_setting_is_named(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)

    with pytest.raises(UserError, match=message):
        load_config(tmp_path / "config.yaml")
