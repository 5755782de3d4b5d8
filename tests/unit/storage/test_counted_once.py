"""Claims that need less new space than their size says."""

import pytest

from tests.unit.storage.builders import capacity, claim, report
from tests.unit.storage.depot import Depot


def depot_with(*manifests, free=100):
    depot = Depot(report("n1", a=100), capacity("n1", free), *manifests)
    depot.tick()
    return depot


@pytest.mark.parametrize("of", ["lvm", "named", "csi"])
def test_claim_that_pods_share_is_one_volume(of):
    depot = depot_with(claim("shared", 60, of))
    for record in [depot.pod(name, "shared") for name in "abc"]:
        assert depot.filter(record, ["n1"]).fit.nodes == {"n1"}

    assert depot.rejection(depot.asking(40, of=of)) is None
    assert depot.rejection(depot.asking(41, of=of))


def test_allocation_leaves_room_for_a_shared_claim_once():
    depot = Depot(report("n1", a=100, b=50), claim("shared", 90), strategy="spread")
    depot.asking(40, name="first", on="n1")
    for record in [depot.pod(name, "shared") for name in "ab"]:
        assert depot.filter(record, ["n1"]).fit.nodes

    assert depot.allocate("first-0") == "b"
