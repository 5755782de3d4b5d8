"""Free space that is published late: each volume is counted once, whatever the order."""

from itertools import permutations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.cluster.rejection import Unseen
from moorage.features.storage.grants import BASELINES
from moorage_cli.sandbox.provisioner import CAPACITY_DRIVER
from tests.unit.storage.builders import capacity, claim, csi_driver, node, report, storage_class, volume
from tests.unit.storage.cluster import StorageCluster

LAG = 120


def world_with(*manifests):
    world = StorageCluster(*manifests)
    world.tick()
    return world


def made(name, size, **options):
    return [claim(name, size, "csi", on="n1", bound=True), volume(name, size, of="csi", **options)]


def room(world, on="n1", of="csi"):
    """The largest claim that passes, in Gi."""
    return max(
        (size for size in range(10, 210, 10) if on in world.fits(world.asking(size, of=of))), default=0
    )


def test_claims_and_holds_add_up():
    world = world_with(capacity("n1", 100), capacity("n2", 69))
    assert world.filter(world.asking(30, 40, of="csi", name="first")).nodes == {"n1"}
    assert room(world) == 30


def test_volumes_that_were_there_before_are_not_subtracted():
    assert room(world_with(capacity("n1", 40), *made("old", 60))) == 40


def test_young_volume_that_is_newer_than_the_figure_is_subtracted_at_the_start():
    figure, (its_claim, its_volume) = capacity("n1", 100), made("young", 60)
    figure["metadata"]["managedFields"] = [{"time": "1970-01-01T00:16:00Z"}]
    its_volume["metadata"]["creationTimestamp"] = "1970-01-01T00:16:30Z"
    assert room(world_with(figure, its_claim, its_volume)) == 40


@pytest.mark.parametrize("order", list(permutations(["bound", "volume", "figure"])), ids="-".join)
def test_charge_lasts_until_the_figure_reflects_it_and_is_never_counted_twice(order):
    world = world_with(capacity("n1", 100))
    events = dict(zip(["bound", "volume"], made("c", 60), strict=True), figure=capacity("n1", 40))
    for event in [claim("c", 60, "csi", on="n1"), *map(events.get, order)]:
        world.add(event)
        assert room(world) == 40
        world.tick()
        assert room(world) == 40
    world.tick(2 * LAG)
    assert room(world) == 40


def test_figure_that_reflects_one_of_two_volumes_frees_only_that_charge():
    world = world_with(capacity("n1", 100))
    for step in ([*made("x", 30), *made("y", 40)], [capacity("n1", 70)], [capacity("n1", 30)]):
        world.add(*step)
        world.tick()
        assert room(world) == 30


def test_charge_outlasts_a_publisher_that_is_down():
    world = world_with(capacity("n1", 100))
    world.add(*made("c", 60))
    for _ in range(3):
        world.tick(LAG)
    assert room(world) == 40


def test_thin_volume_stops_counting_after_the_lag():
    world = world_with(capacity("n1", 100))
    world.add(*made("thin", 60))
    world.tick()
    world.add(capacity("n1", 90))
    world.tick()
    assert room(world) == 40
    world.tick(LAG)
    assert room(world) == 90


@pytest.mark.parametrize("figure_first", [False, True])
@pytest.mark.parametrize("reclaim", ["Delete", "Retain"])
def test_deleted_volume_frees_its_space_once_and_only_with_the_figure(figure_first, reclaim):
    old = made("old", 60, persistentVolumeReclaimPolicy=reclaim)
    world = world_with(capacity("n1", 40), *old)
    steps = [lambda: world.remove(*old), lambda: world.add(capacity("n1", 100))]
    for step, expected in zip(
        steps[:: -1 if figure_first else 1], [100 if figure_first else 40, 100], strict=True
    ):
        step()
        world.tick()
        assert room(world) == expected
    world.add(*made("next", 70))
    assert room(world) == 30


@pytest.mark.parametrize(("figure", "expected"), [(200, 170), (50, 20)], ids=["grown", "shrunk"])
def test_change_from_outside_is_followed(figure, expected):
    world = world_with(capacity("n1", 100))
    world.add(capacity("n1", figure))
    world.tick()
    world.add(*made("c", 30))
    assert room(world) == expected


@settings(deadline=None, max_examples=150)
@given(
    st.lists(st.tuples(st.sampled_from(["make", "delete", "read", "publish", "tick"]), st.integers(1, 40)))
)
def test_free_space_is_never_overstated_and_is_exact_once_the_figure_is(steps):
    """The driver reads the truth and publishes it later, all within the lag."""
    world, real, reading = world_with(capacity("n1", 100)), {}, 100
    for number, (step, size) in enumerate(steps):
        if step == "make" and size <= world.free()["csi"]:
            real[f"c{number}"] = size
            world.add(*made(f"c{number}", size))
            world.tick(0.1)
        elif step == "delete" and real:
            world.remove(*made(*real.popitem()))
        elif step == "read":
            reading = 100 - sum(real.values())
        elif step == "publish":
            world.add(capacity("n1", reading))
        world.tick(0.1 if step == "tick" else 0)
        assert world.free()["csi"] <= 100 - sum(real.values())
    world.add(capacity("n1", 100 - sum(real.values())))
    world.tick()
    assert world.free()["csi"] == 100 - sum(real.values())


def test_spdk_volume_group_is_such_a_figure_too():
    world = world_with(report("n1", a=40, spdk=True), volume("old", 60, of="spdk"))
    for step in (volume("next", 10, of="spdk"), report("n1", a=30, spdk=True)):
        world.add(step)
        world.tick()
        assert room(world, of="spdk") == 30


def test_classes_of_one_device_class_share_their_space():
    classes = {"ext4": "ssd", "xfs": "ssd", "slow": "hdd"}
    world = world_with(
        csi_driver("topolvm.io"),
        *(
            storage_class(name, "topolvm.io", **{"topolvm.io/device-class": of})
            for name, of in classes.items()
        ),
        *(capacity("n1", 100, name) for name in classes),
    )
    world.add(claim("c", 60, "ext4", on="n1"))
    assert [room(world, of=name) for name in classes] == [40, 40, 100]


@pytest.mark.parametrize("key", ["example.com/node-id", "example.com/zone"])
def test_figure_that_does_not_use_the_nodes_name_is_followed(key):
    world = world_with(node("n1", **{key: "i-123"}), capacity("i-123", 100, key=key))
    assert (room(world), room(world, "n2")) == (100, 0)
    world.add(capacity("i-123", 50, key=key))
    assert room(world) == 50


FIGURES = {
    "largest volume": ({"maximumVolumeSize": "30Gi"}, 30),
    "largest volume alone": ({"maximumVolumeSize": "150Gi", "capacity": None}, 150),
    "no number": ({"capacity": None}, 0),
    "no topology": ({"nodeTopology": None}, 0),
    "empty topology": ({"nodeTopology": {}}, 100),
}


@pytest.mark.parametrize(("fields", "expected"), FIGURES.values(), ids=FIGURES.keys())
def test_figure_is_read_as_the_scheduler_reads_it(fields, expected):
    assert room(world_with(capacity("n1", 100, **fields))) == expected


@pytest.mark.parametrize(
    "change", [csi_driver(publishes=False), storage_class("csi", CAPACITY_DRIVER, "Immediate")]
)
def test_class_that_the_scheduler_does_not_check_is_no_concern(change):
    world = world_with(capacity("n1", 1), change)
    assert not world.attempt(world.asking(10, of="csi")).concerned


def test_new_figure_is_waited_for_until_the_watcher_has_its_baseline():
    world = world_with()
    world.add(capacity("n1", 100))
    assert isinstance(world.rejection(world.asking(10, of="csi")), Unseen)
    world.tick()
    assert list(world.cluster.all(BASELINES)) == ["n1/CSI/csi"]
    assert room(world) == 100


def topolvm_node(**free):
    made = node("n1")
    made["metadata"]["annotations"] = {
        f"capacity.topolvm.io/{name.replace('default', '00default')}": str(size)
        for name, size in free.items()
    }
    return made


@pytest.mark.parametrize(("taken", "selected"), list(product(["unnamed", "ssd"], ["", "n1"])))
def test_default_device_class_shares_its_space_with_the_class_that_names_it(taken, selected):
    world = world_with(
        topolvm_node(default=100, ssd=100, hdd=200),
        csi_driver("topolvm.io"),
        storage_class("unnamed", "topolvm.io"),
        *(storage_class(name, "topolvm.io", **{"topolvm.io/device-class": name}) for name in ("ssd", "hdd")),
        *(capacity("n1", free, name) for name, free in {"unnamed": 100, "ssd": 100, "hdd": 200}.items()),
    )
    assert world.filter(world.asking(80, of=taken, name="first", on=selected)).nodes
    assert [room(world, of=name) for name in ("unnamed", "ssd", "hdd")] == [20, 20, 200]

    world.add(topolvm_node(default=100, ssd=100, hdd=100), capacity("n1", 100, "hdd"))
    world.tick()
    assert [room(world, of=name) for name in ("unnamed", "ssd", "hdd")] == [20, 20, 100]


def test_figure_is_a_nodes_own_while_no_other_node_has_its_label():
    key = "example.com/server"
    world = world_with(node("n1", **{key: "s1"}), capacity("s1", 100, key=key))
    its_claim, its_volume = made("c", 60)
    (term,) = its_volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"]
    term["matchExpressions"] = [{"key": key, "operator": "In", "values": ["s1"]}]
    world.add(its_claim, its_volume)
    world.tick()
    assert room(world) == 40

    world.add(node("n2", **{key: "s1"}))
    assert not world.policy.storage("n1", world.cluster).baselines
