"""A volume is counted from its claim to the capacity that reflects it, whichever way its driver goes."""

import random
from itertools import permutations

import pytest

from moorage.features.registry import reduce_manifest
from moorage.features.storage.packing import Item, fits_in_any_order, pack
from tests.unit.storage.builders import capacity, claim, lvm_node, report, volume
from tests.unit.storage.cluster import StorageCluster
from tests.unit.storage.layouts import (
    LONGHORN,
    LVM,
    STRICT_LOCAL,
    UNKNOWN,
    ZFS,
    ZONE,
    asking,
    provisioned,
    published,
    topolvm,
)
from tests.unit.storage.test_stuck import GRACE, stuck

LAG = 120
IN_GROUP = "openebs.io/volgroup"


def watched(*manifests):
    world = StorageCluster(*manifests)
    world.tick()
    return world


def then(world, *manifests, seconds=1):
    world.add(*manifests)
    world.tick(seconds)


def takes_exactly(world, size, of):
    fits = [world.rejection(world.asking(each, of=of)) is None for each in (size, size + 1)]
    return fits == [True, False]


@pytest.mark.parametrize("affinity", [(), (ZONE, "east")], ids=["none", "a zone"])
@pytest.mark.parametrize("order", list(permutations(range(3))), ids=str)
def test_volume_whose_affinity_names_no_node_counts_on_the_selected_one(affinity, order):
    world = watched(*published(LONGHORN, "c", 100, 100, **STRICT_LOCAL))
    events = [
        *provisioned("first", 70, "c", LONGHORN, affinity=affinity),
        published(LONGHORN, "c", 30, 30)[-1],
    ]
    for event in (claim("first", 70, "c", on="n1"), *(events[at] for at in order)):
        then(world, event)
        assert takes_exactly(world, 30, "c")
    then(world, *provisioned("first", 70, "c", LONGHORN), seconds=2 * LAG)  # Longhorn pins it on attaching.
    assert takes_exactly(world, 30, "c")


def test_space_of_an_unpinned_volume_is_not_offered_before_the_capacity_shows_it():
    made = provisioned("old", 70, "c", UNKNOWN, affinity=())
    world = watched(*published(UNKNOWN, "c", 30), *made)
    world.remove(made[0])
    then(world, claim("next", 20, "c", on="n1"))
    assert takes_exactly(world, 10, "c")


def test_old_volume_that_a_stored_baseline_lacks_is_not_counted_twice():
    *layout, its_capacity = published(UNKNOWN, "c", 30)
    its_capacity["metadata"]["managedFields"] = [{"time": "1970-01-01T00:01:05Z"}]
    world = watched(*layout, its_capacity)
    bound, its_volume = provisioned("old", 70, "c", UNKNOWN, affinity=())
    its_volume["metadata"]["creationTimestamp"] = "1970-01-01T00:01:00Z"
    then(world, bound, its_volume)
    assert takes_exactly(world, 30, "c")


THIN = {
    "OpenEBS LVM": (LVM, published(LVM, "c", 100, volgroup="data", thinProvision="yes")),
    "a ZFS dataset": (ZFS, published(ZFS, "c", 100, poolname="tank", fsType="zfs")),
    "a zvol": (ZFS, published(ZFS, "c", 100, poolname="tank", thinprovision="yes")),
    "Longhorn's replicas elsewhere": (LONGHORN, published(LONGHORN, "c", 100, 100)),
    "maximumVolumeSize above capacity": (UNKNOWN, published(UNKNOWN, "c", 40, 100)),
}


@pytest.mark.parametrize(("driver", "layout"), THIN.values(), ids=THIN.keys())
def test_volume_that_need_not_lower_the_capacity_counts_only_for_the_lag(driver, layout):
    world = watched(*layout)
    then(world, *provisioned("first", 70, "c", driver))
    assert takes_exactly(world, 30, "c")
    world.tick(LAG)
    assert takes_exactly(world, 100, "c")


def test_longhorn_volumes_on_their_way_may_all_take_the_emptiest_disk():
    world = watched(*published(LONGHORN, "c", 200, 100, **STRICT_LOCAL))
    then(world, *provisioned("first", 70, "c", LONGHORN))
    assert takes_exactly(world, 30, "c")  # The other 100Gi could be ten disks.
    then(world, published(LONGHORN, "c", 130, 100)[-1])
    assert takes_exactly(world, 100, "c")


def test_tie_between_device_classes_ends_with_the_first_volume():
    world = watched(*topolvm(100, hdd=100, ssd=100))
    then(world, *provisioned("first", 60, "unnamed", "topolvm.io"))
    assert takes_exactly(world, 40, "hdd")
    assert takes_exactly(world, 40, "ssd")
    then(world, *topolvm(40, hdd=100, ssd=40))
    assert takes_exactly(world, 100, "hdd")
    assert takes_exactly(world, 40, "unnamed")


def two_groups(data1, data2):
    return [
        *published(LVM, "any", max(data1, data2), vgpattern="^data"),
        *published(LVM, "first", data1, volgroup="data1"),
        lvm_node("n1", data1=data1, data2=data2),
    ]


def test_claim_on_its_way_takes_the_fullest_group_that_holds_it():
    world = watched(*two_groups(50, 100))
    then(world, claim("c", 40, "any", on="n1"))
    assert takes_exactly(world, 10, "first")
    assert takes_exactly(world, 100, "any")


def test_claim_whose_group_fell_before_its_volume_showed_is_not_freed():
    world = watched(*two_groups(50, 30))
    then(world, *asking(("any", 40), on="n1"))
    then(world, *two_groups(10, 30))
    assert not stuck(world, GRACE)
    then(world, *provisioned("new-0", 40, "any", LVM, **{IN_GROUP: "data1"}))
    assert world.free() == {f"{LVM}:data1": 10, f"{LVM}:data2": 30}


@pytest.mark.parametrize("seed", range(25))
def test_lvm_driver_has_room_for_all_that_is_admitted_and_nothing_that_fits_stays_out(seed):
    """The driver makes volumes in any order, each in the fullest group that holds it, and publishes late."""
    draw = random.Random(seed)
    real = {"data1": draw.randint(20, 100), "data2": draw.randint(20, 100)}
    world, admitted = watched(*two_groups(**real)), []

    def provision():
        name, size = admitted.pop(draw.randrange(len(admitted)))
        group = min((each for each in real if real[each] >= size), key=real.get)
        real[group] -= size
        then(world, *provisioned(f"{name}-0", size, "any", LVM, **{IN_GROUP: group}))

    for number in range(12):
        name, size = f"pod-{number}", draw.randint(5, 45)
        manifests = asking(("any", size), name=name)
        world.add(*manifests)
        if world.rejection(reduce_manifest(manifests[-1])[2]) is None:
            admitted.append((name, size))
            then(world, *asking(("any", size), name=name, on="n1"))
        if admitted and draw.random() < 0.4:
            provision()
        if draw.random() < 0.3:
            then(world, *two_groups(**real))
    while admitted:
        provision()
    then(world, *two_groups(**real))
    assert list(world.free().values()) == list(real.values())


@pytest.mark.parametrize("seed", range(3))
def test_packing_agrees_with_trying_every_order(seed):
    draw = random.Random(seed)

    def best_fit(items, free):
        for item in items:
            name = min((each for each in item.bins if free[each] >= item.size), key=free.get, default=None)
            if name is None:
                return False
            free[name] -= item.size
        return True

    def some_way(items, free):
        return not items or any(
            free[name] >= items[0].size and some_way(items[1:], free | {name: free[name] - items[0].size})
            for name in items[0].bins
        )

    for _ in range(150):
        room = {name: draw.randint(3, 10) for name in "abc"}
        items = [
            Item(draw.randint(1, 6), tuple(sorted(draw.sample("abc", draw.randint(1, 3))))) for _ in "1234"
        ]
        assert (pack(items, room) is not None) == some_way(items, room)
        assert fits_in_any_order(items, room) == all(
            best_fit(each, dict(room)) for each in permutations(items)
        )


def growing(of, size, **status):
    """A claim of 30Gi whose owner has asked for `size`."""
    made = claim("old", size, of, on="n1", bound=True)
    made["status"] |= {
        "capacity": {"storage": "30Gi"},
        "allocatedResources": {"storage": f"{size}Gi"},
    } | status
    return made


def with_70_free(of):
    return watched(report("n1", a=100), capacity("n1", 70), volume("old", 30, of=of), growing(of, 30))


@pytest.mark.parametrize("of", ["lvm", "csi"])
@pytest.mark.parametrize("volume_says", [30, 500], ids=["in the controller", "on the node"])
def test_expansion_that_fails_takes_no_space(of, volume_says):
    world = with_70_free(of)
    world.add(growing(of, 500), volume("old", volume_says, of=of))
    for seconds in (1, LAG, LAG):
        world.tick(seconds)
        assert takes_exactly(world, 70, of)
    then(world, claim("next", 20, of, on="n1"))
    assert takes_exactly(world, 50, of)


def test_failed_expansion_does_not_hide_that_a_pool_has_shrunk():
    world = with_70_free("csi")
    then(world, growing("csi", 500), capacity("n1", 20))
    then(world, claim("next", 15, "csi", on="n1"), seconds=LAG)
    assert takes_exactly(world, 5, "csi")


@pytest.mark.parametrize("of", ["lvm", "csi"])
def test_infeasible_expansion_counts_only_once_another_size_is_asked(of):
    world, infeasible = (
        with_70_free(of),
        {"allocatedResourceStatuses": {"storage": "ControllerResizeInfeasible"}},
    )
    then(world, growing(of, 90, **infeasible))
    assert takes_exactly(world, 70, of)
    then(world, growing(of, 50, allocatedResources={"storage": "90Gi"}, **infeasible))
    assert takes_exactly(world, 50, of)


@pytest.mark.parametrize("of", ["lvm", "csi"])
def test_expansion_that_awaits_its_file_system_counts(of):
    world = with_70_free(of)
    then(world, growing(of, 90), volume("old", 90, of=of))
    assert takes_exactly(world, 10, of)
