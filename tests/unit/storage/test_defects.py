"""The wanted behaviour, for each defect of open-local's extender.

D9, D10 and D14 are about HTTP and Redis, and are tested with the running services. D15 is in test_stuck.py.
"""

from itertools import permutations

import pytest

from moorage.cluster.rejection import Unseen
from moorage.features.storage.allocation import NoSpace
from moorage.features.storage.grants import ALLOCATIONS
from moorage.features.storage.policy import HAS_SPDK, NEEDS_SPDK, NO_REPORT
from tests.unit.storage.builders import claim, inline, report, restore, snapshot, storage_class, volume
from tests.unit.storage.cluster import StorageCluster


def test_d1_node_without_a_report_fails_only_itself_and_only_for_local_demand():
    world = StorageCluster(report("n1", a=100), storage_class("remote", "ebs.csi.aws.com"))
    assert world.fits(world.asking(10)) == {"n1"}
    assert world.rejection(world.asking(10), "n2") == NO_REPORT
    assert world.fits(world.asking(10, of="remote")) == {"n1", "n2"}


@pytest.mark.parametrize("of", ["", None, "deleted", "quota"])
def test_d2_claim_without_a_usable_class_is_ignored(of):
    world = StorageCluster(storage_class("quota", volumeType="Quota"))
    assert not world.attempt(world.asking(10, of=of)).concerned


BAD_VOLUMES = {
    "missing claim": ("absent", "has not seen the pod's claim: absent"),
    "no mediaType": ("no-media", "parameter mediaType, ssd or hdd: bare"),
    "no size": ("no-size", "no size in resources.requests.storage: no-size"),
    "inline without vgName": (inline(1, group=""), "no vgName attribute: v0"),
    "inline with a bad size": (inline("a few "), "invalid size: v0: 'a few Gi' is not a quantity"),
    "inline with a negative size": (inline(-5), "invalid size: v0"),
}


@pytest.mark.parametrize(("source", "reason"), BAD_VOLUMES.values(), ids=BAD_VOLUMES.keys())
def test_d2_what_is_missing_is_named(source, reason):
    bare = storage_class("bare", volumeType="Device")
    world = StorageCluster(
        report("n1", a=100), bare, claim("no-media", 1, "bare"), claim("no-size", 1, resources={})
    )
    rejection = world.rejection(world.pod("new", source))
    assert reason in rejection.reason
    assert isinstance(rejection, Unseen) == (source == "absent")


@pytest.mark.parametrize("of", ["lvm", "named"])
def test_d3_space_is_charged_once_at_every_step_from_filter_to_volume(of):
    world = StorageCluster(report("n1", a=100))
    first = world.asking(60, of=of, name="first")
    steps = [
        lambda: world.filter(first),
        lambda: world.add(claim("first-0", 60, of, on="n1")),
        lambda: world.allocate("first-0"),
        lambda: world.add(volume("first-0", 60, phase="Pending")),
        lambda: world.add(claim("first-0", 60, of, on="n1", bound=True), volume("first-0", 60)),
        world.tick,
        lambda: world.bind(first),
    ]
    for step in steps:
        step()
        assert (world.fits(world.asking(40)), world.fits(world.asking(41))) == ({"n1"}, set())
    assert not world.cluster.all(ALLOCATIONS)


@pytest.mark.parametrize("order", list(permutations(["pod", "claim", "volume"])), ids="-".join)
def test_d3_no_order_of_the_watches_leaves_a_gap(order):
    world = StorageCluster(report("n1", a=100))
    first = world.asking(60, name="first")
    world.filter(first)
    events = {
        "pod": lambda: world.bind(first),
        "claim": lambda: world.add(claim("first-0", 60, on="n1", bound=True)),
        "volume": lambda: world.add(volume("first-0", 60)),
    }
    for event in order:
        events[event]()
        assert not world.fits(world.asking(41))
    assert world.fits(world.asking(40)) == {"n1"}


def test_d3_inline_volume_is_charged_before_its_pod_runs():
    world = StorageCluster(report("n1", a=100))
    first = world.pod("first", inline(60))
    world.filter(first)
    assert not world.fits(world.asking(41))
    world.bind(first)
    assert world.free() == {"a": 40}


def test_d4_allocation_ends_with_its_claim_or_its_selected_node():
    world = StorageCluster(report("n1", a=100), report("n2", b=100))
    world.asking(60, on="n1")
    assert world.allocate("new-0") == "a"
    world.add(claim("new-0", 60, on="n2"))
    assert world.allocate("new-0", "n2") == "b"
    assert (world.free("n1"), world.free("n2")) == ({"a": 100}, {"b": 40})
    world.remove(claim("new-0", 60))
    world.tick()
    assert world.free("n2") == {"b": 100}


def test_d5_claim_recreated_under_its_name_is_charged_beside_the_old_volume():
    old = volume("data", 30, uid="old", phase="Released")
    world = StorageCluster(report("n1", a=100), old, claim("data", 30, "named", on="n1", uid="new"))
    assert world.free() == {"a": 40}
    world.remove(old, claim("data", 30))
    assert world.free() == {"a": 100}


ONE_PLAN = {
    "generic ephemeral volume counts": ([{"ephemeral": {}}, "sixty"], False),
    "inline volume and claim add up": ([inline(41), "sixty"], False),
    "inline volume and claim that just fit": ([inline(40), "sixty"], True),
    "inline volume is 1Gi by default": ([inline(40), inline(None), "sixty"], False),
    "claim mounted twice counts once": (["sixty", "sixty"], True),
}


@pytest.mark.parametrize(("volumes", "fits"), ONE_PLAN.values(), ids=ONE_PLAN.keys())
def test_d6_a_pod_has_one_plan(volumes, fits):
    world = StorageCluster(report("n1", a=100), claim("sixty", 60), claim("new-v0", 41))
    assert bool(world.fits(world.pod("new", *volumes))) == fits


@pytest.mark.parametrize(("phase", "free"), [("Running", 40), ("Succeeded", 100), ("Failed", 100)])
def test_d6_finished_pod_gives_its_inline_volume_back(phase, free):
    world = StorageCluster(report("n1", a=100))
    world.pod("old", inline(60), on="n1", phase=phase)
    assert world.free() == {"a": free}


@pytest.mark.parametrize(("of", "units"), [("ssd", "ssd"), ("mount", "mounts")])
def test_d7_every_claim_needs_its_own_unit(of, units):
    world = StorageCluster(report("n1", **{units: [50, 200]}), report("n2", **{units: [200, 100]}))
    assert world.fits(world.asking(100, 150, of=of)) == {"n2"}
    world.asking(100, 150, of=of, on="n1")
    assert isinstance(world.allocate("new-0"), NoSpace)


def test_d8_spread_puts_a_pods_claims_in_different_groups():
    world = StorageCluster(report("n1", a=100, b=90), strategy="spread")
    world.asking(40, 30, on="n1")
    assert [world.allocate("new-0"), world.allocate("new-1")] == ["a", "b"]


def test_d8_failed_allocation_keeps_nothing():
    world = StorageCluster(
        report("n1", a=100, ssd=[10]), claim("small", 10, on="n1"), claim("disk", 20, "ssd", on="n1")
    )
    world.pod("new", "small", "disk")
    assert isinstance(world.allocate("small"), NoSpace)
    assert not world.cluster.all(ALLOCATIONS)


@pytest.mark.parametrize("strategy", ["binpack", "spread"])
@pytest.mark.parametrize("order", list(permutations(["x", "y", "z"])), ids="".join)
def test_d8_volume_order_decides_nothing(order, strategy):
    """The only way is 50 in b and both 30s in a, which neither greedy rule finds in every order."""
    claims = [claim("x", 30, on="n1"), claim("y", 30, on="n1"), claim("z", 50, on="n1")]
    world = StorageCluster(report("n1", a=60, b=50), *claims, strategy=strategy)
    assert world.fits(world.pod("new", *order)) == {"n1"}
    assert {name: world.allocate(name) for name in order} == {"x": "a", "y": "a", "z": "b"}


@pytest.mark.parametrize("of", ["lvm", "named"])
def test_d11_read_only_restore_is_free_and_pinned_to_its_source(of):
    source = [claim("source", 100, on="n1", bound=True), volume("source", 100), *snapshot("snap", "source")]
    world = StorageCluster(
        report("n1", a=100), report("n2", a=500), *source, restore("copy", 100, "snap", of)
    )
    assert world.fits(world.pod("new", "copy")) == {"n1"}
    world.add(restore("copy", 100, "snap", of, on="n1"))
    assert world.free() == {"a": 0}
    world.add(
        volume(
            "copy", 100, attributes={"volumeType": "LVM", "vgName": "a", "csi.aliyun.com/readonly": "true"}
        )
    )
    assert world.free() == {"a": 0}


@pytest.mark.parametrize(
    "objects", [snapshot("snap", "source", read_only=False), []], ids=["writable", "missing"]
)
def test_d11_any_other_restore_is_an_ordinary_claim(objects):
    world = StorageCluster(report("n1", a=50), report("n2", a=500), claim("source", 1, on="n1"), *objects)
    world.add(restore("copy", 100, "snap"))
    assert world.fits(world.pod("new", "copy")) == {"n2"}


def test_d12_spdk_must_match():
    world = StorageCluster(report("n1", a=100, spdk=True), report("n2", a=100))
    assert world.rejection(world.asking(10), "n1") == HAS_SPDK
    assert world.rejection(world.asking(10, of="spdk"), "n2") == NEEDS_SPDK
    assert world.fits(world.asking(10, of="spdk")) == {"n1"}
    assert world.fits(world.pod("inline", inline(10, spdk="true"))) == {"n1"}


def test_d13_deleted_report_is_forgotten():
    world = StorageCluster(report("n1", a=100))
    assert world.fits(world.asking(10)) == {"n1"}
    world.remove(report("n1"))
    assert not world.fits(world.asking(10))
