"""Claims that need less new space than their size says."""

import pytest

from tests.unit.storage.builders import capacity, claim, report, volume
from tests.unit.storage.cluster import StorageCluster


def world_with(*manifests, free=100):
    world = StorageCluster(report("n1", a=100), capacity("n1", free), *manifests)
    world.tick()
    return world


@pytest.mark.parametrize("of", ["lvm", "named", "csi"])
def test_claim_that_pods_share_is_one_volume(of):
    world = world_with(claim("shared", 60, of))
    for record in [world.pod(name, "shared") for name in "abc"]:
        assert world.filter(record, ["n1"]).nodes == {"n1"}

    assert world.rejection(world.asking(40, of=of)) is None
    assert world.rejection(world.asking(41, of=of))


def test_allocation_leaves_room_for_a_shared_claim_once():
    world = StorageCluster(report("n1", a=100, b=50), claim("shared", 90), strategy="spread")
    world.asking(40, name="first", on="n1")
    for record in [world.pod(name, "shared") for name in "ab"]:
        assert world.filter(record, ["n1"]).nodes

    assert world.allocate("first-0") == "b"


def available(size, of, **spec):
    made = volume("spare", size, of=of, phase="Available", **{"accessModes": ["ReadWriteOnce"]} | spec)
    del made["spec"]["claimRef"]
    return made


@pytest.mark.parametrize("of", ["lvm", "csi"])
def test_available_volume_serves_one_claim(of):
    world = world_with(available(80, of), free=20)
    assert world.rejection(world.asking(80, of=of)) is None
    assert world.rejection(world.asking(20, 20, of=of)) is None
    assert world.rejection(world.asking(21, 21, of=of))
    assert world.rejection(world.asking(80, 20, of=of))  # A scheduler serves the smallest claim first.

    assert world.filter(world.asking(80, of=of, name="first"), ["n1"]).nodes
    assert world.rejection(world.asking(20, of=of)) is None
    assert world.rejection(world.asking(21, of=of))


UNFIT = {
    "too small": (available(59, "lvm"), ""),
    "another class": (available(80, "named"), ""),
    "a block device": (available(80, "lvm", volumeMode="Block"), ""),
    "another access mode": (available(80, "lvm", accessModes=["ReadOnlyMany"]), ""),
    "kept for another claim": (volume("other", 80, phase="Available"), ""),
    "the claim's own is being made": (available(80, "lvm"), "n1"),
}


@pytest.mark.parametrize(("made", "selected"), UNFIT.values(), ids=UNFIT.keys())
def test_available_volume_that_the_claim_would_not_bind_to(made, selected):
    world = world_with(made)
    assert world.rejection(world.asking(60, on=selected))


@pytest.mark.parametrize(("of", "pool"), [("named", "a"), ("csi", "csi")])
@pytest.mark.parametrize(("size", "free"), [(60, 40), (500, 100)])
def test_unselected_claim_of_a_bound_pod_counts_only_if_it_fits(of, pool, size, free):
    world = world_with(claim("c", size, of))
    world.pod("bound", "c", on="n1")
    world.tick()
    assert world.free()[pool] == free
