"""Requests that bypass the filter and can never be met take no space from other pods."""

import pytest

from tests.unit.storage.builders import capacity, claim, inline, report, volume
from tests.unit.storage.cluster import StorageCluster

PETABYTE = 2**20
TOO_LARGE = [PETABYTE, 71]
"""For a pool of 100 that has a volume of 30."""


def world_with_70_free(of="named"):
    world = StorageCluster(report("n1", a=100), capacity("n1", 70), volume("old", 30, of=of))
    world.add(claim("old", 30, of, on="n1", bound=True))
    world.tick()
    return world


def takes_exactly(world, size, of="named"):
    world.tick()
    return [world.rejection(world.asking(each, of=of)) is None for each in (size, size + 1)] == [True, False]


@pytest.mark.parametrize("phase", ["Pending", "Running"])
@pytest.mark.parametrize(("sizes", "free"), [([PETABYTE], 70), ([71], 70), ([60], 10), ([40, 40, 99], 30)])
def test_inline_volumes_count_only_as_far_as_they_fit(sizes, free, phase):
    world = world_with_70_free()
    world.pod("typo", *map(inline, sizes), on="n1", phase=phase)
    assert takes_exactly(world, free)


@pytest.mark.parametrize("of", ["lvm", "named", "csi"])
@pytest.mark.parametrize("size", TOO_LARGE)
def test_claim_whose_owner_selected_the_node(size, of):
    world = world_with_70_free(of)
    world.add(claim("huge", size, of, on="n1"))
    world.pod("typo", "huge", on="n1")
    assert takes_exactly(world, 70, of)


@pytest.mark.parametrize("of", ["named", "csi"])
@pytest.mark.parametrize(("size", "free"), [(PETABYTE, 70), (101, 70), (90, 10)])
def test_expansion_counts_only_if_it_fits(size, free, of):
    world = world_with_70_free(of)
    world.add(claim("old", size, of, on="n1", bound=True))
    assert takes_exactly(world, free, of)


def test_requests_that_fit_one_by_one_all_count():
    world = world_with_70_free()
    world.asking(20, of="named", name="small", on="n1")
    world.pod("bound", inline(60), on="n1")
    assert world.free()["a"] == -10


def test_impossible_claim_does_not_hide_that_a_pool_has_shrunk():
    world = world_with_70_free("csi")
    world.add(claim("huge", PETABYTE, "csi", on="n1"), capacity("n1", 20))
    world.tick()
    world.asking(15, of="csi", name="first", on="n1")
    assert takes_exactly(world, 5, "csi")
