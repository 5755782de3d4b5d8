"""Usage, reasons, scores and landings."""

import json

import pytest

from moorage.cluster.rejection import Unseen
from moorage.errors import UserError
from moorage.features.registry import load_config
from moorage.features.storage.settings import NodeAntiAffinity
from moorage.framework.pipeline import preemptible
from tests.unit.storage.builders import claim, inline, node, report, restore, snapshot, storage_class, volume
from tests.unit.storage.cluster import StorageCluster

REASONS = {
    "lvm": (
        "lvm",
        [77],
        "node has too little free space in its volume groups: needs 77Gi, free is 50Gi in b",
    ),
    "named": ("named", [1], "node lacks a volume group that the pod names: a"),
    "count": ("ssd", [1, 1], "node has too few free ssd devices: needs 1Gi + 1Gi, 1 of 1 are free"),
    "size": ("ssd", [21], "node's free ssd devices are too small: needs 21Gi, free are 20Gi"),
    "mount": ("mount", [1], "node has too few free ssd mount points: needs 1Gi, 0 of 0 are free"),
}


@pytest.mark.parametrize(("of", "sizes", "expected"), REASONS.values(), ids=REASONS.keys())
def test_rejection_keeps_its_numbers_out_of_the_reason(of, sizes, expected):
    world = StorageCluster(report("n1", b=50, ssd=[20]))
    rejection = world.rejection(world.asking(*sizes, of=of))
    assert (rejection.reason, rejection.detail) == tuple(expected.split(": "))


def test_expansion_is_charged_to_its_own_group_from_the_request_on():
    world = StorageCluster(
        report("n1", a=100, b=10), volume("old", 30), claim("old", 100, on="n1", bound=True)
    )
    assert world.free() == {"a": 0, "b": 10}
    assert world.allocate("old") == "a"
    assert not world.fits(world.asking(1, of="named"))
    assert world.fits(world.asking(10)) == {"n1"}


def test_annotation_on_a_volume_overrides_its_pool():
    moved = volume("old", 30)
    moved["metadata"]["annotations"]["csi.aliyun.com/pv-allocated"] = json.dumps({"vgName": "b"})
    assert StorageCluster(report("n1", a=100, b=100), moved).free() == {"a": 100, "b": 70}


def test_size_falls_back_on_the_limit():
    world = StorageCluster(
        report("n1", a=9), report("n2", a=10), claim("c", 0, resources={"limits": {"storage": "10Gi"}})
    )
    assert world.fits(world.pod("new", "c")) == {"n2"}


def test_claim_that_is_being_deleted_is_not_taken_for_its_successor():
    old = claim("data", 10, bound=True)
    old["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    world = StorageCluster(old)
    assert isinstance(world.rejection(world.pod("new", "data")), Unseen)


def test_read_only_restore_without_its_source_says_so():
    world = StorageCluster(report("n1", a=100), *snapshot("snap", "gone"), restore("copy", 1, "snap"))
    assert "missing or on no node: snap" in world.rejection(world.pod("new", "copy")).reason


@pytest.mark.parametrize("of", ["lvm", "named"])
def test_retried_pod_is_not_charged_for_its_own_selected_claims(of):
    world = StorageCluster(report("n1", a=100))
    assert world.fits(world.asking(60, 40, of=of, on="n1")) == {"n1"}
    assert not world.fits(world.asking(60, 41, of=of, on="n1"))


def test_selected_node_narrows_the_rest_of_the_pods_charge_until_it_binds():
    world = StorageCluster(report("n1", a=100), report("n2", a=100), claim("x", 30), claim("y", 20))
    world.filter(world.pod("first", "x", "y", inline(10)))
    assert not world.fits(world.asking(41))
    bound = [volume("x", 30), volume("y", 20)]
    bound += [claim("x", 30, on="n1", bound=True), claim("y", 20, on="n1", bound=True)]
    for step in ([claim("x", 30, on="n1")], [claim("y", 20, on="n1")], bound):
        world.add(*step)
        assert world.fits(world.asking(40)) == {"n1", "n2"}
        assert world.fits(world.asking(41)) == world.fits(world.asking(100)) == {"n2"}


def test_preemption_counts_on_a_victims_inline_volume_but_not_on_its_claim():
    world = StorageCluster(
        report("n1", a=100), report("n2", a=100), volume("kept", 60, "n2"), claim("kept", 60, bound=True)
    )
    world.pod("inline", inline(60), on="n1")
    world.pod("claimant", "kept", on="n2")
    case = world.attempt(world.asking(50))
    assert preemptible(case, {"n1": {"inline"}, "n2": {"claimant"}}, world.now) == ["n1"]


@pytest.mark.parametrize(("strategy", "expected"), [("binpack", (7, 2)), ("spread", (3, 8))])
def test_score_knows_what_is_used(strategy, expected):
    world = StorageCluster(report("n1", a=100), report("n2", a=100), volume("old", 50), strategy=strategy)
    scores = world.scores(world.asking(20))
    assert (scores["n1"], scores["n2"]) == expected


def test_exact_fit_on_the_only_device_scores_ten_and_no_more():
    world = StorageCluster(
        report("n1", ssd=[80]), report("n2", ssd=[160, 160]), node("n3"), report("n3", ssd=[10])
    )
    assert world.scores(world.asking(80, of="ssd")) == {"n1": 10, "n2": 5}


def test_pod_without_local_volumes_is_kept_off_storage_nodes_only_on_request():
    nodes = [report("n1", ssd=[10], mounts=[10]), report("n2", ssd=[10]), node("n3")]
    assert not StorageCluster(*nodes).attempt(StorageCluster().pod("plain")).concerned
    world = StorageCluster(*nodes, node_anti_affinity=NodeAntiAffinity(device=3, mount_point=5))
    plain = world.pod("plain")
    assert world.scores(plain) == {"n2": 2.5, "n3": 4}
    assert not world.attempt(plain).needs_hold


def test_audit_mode_rejects_nothing():
    world = StorageCluster(report("n1", a=1), mode="Audit")
    record = world.asking(10)
    assert world.fits(record) == {"n1", "n2"}
    assert not world.engine.audits(record, world.cluster)["local-storage"].filter({"n1"}).nodes


def test_pods_that_share_a_claim_land_only_once_they_have_passed_the_filter():
    world = StorageCluster(report("n1", a=100), claim("shared", 10))
    first, _ = world.pod("first", "shared"), world.pod("second", "shared")
    world.filter(first)
    world.add(claim("shared", 10, on="n1"))
    assert [(pod.name, on) for pod, on in world.policy.assumed_pods(world.cluster)] == [("first", "n1")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{strategy: tight}", "localStorage.strategy"),
        ("{nodeAntiAffinity: {Device: 11}}", "nodeAntiAffinity.Device"),
        ("{nodeAntiAffinity: {Disk: 1}}", "Disk"),
        ("{freeStuckAfter: 1h}", "at most provisionTimeout"),
    ],
)
def test_bad_setting_is_named(tmp_path, text, cause):
    (tmp_path / "config.yaml").write_text(f"localStorage: {text}")
    with pytest.raises(UserError, match=cause):
        load_config(tmp_path / "config.yaml")


def test_cached_stock_follows_a_class_and_a_snapshot_that_come_later():
    world = StorageCluster(
        report("n1", a=100), claim("source", 1, "", on="n1"), restore("copy", 60, "snap", "late", on="n1")
    )
    late = storage_class("late", volumeType="LVM", vgName="a")
    for step, free in (([], 100), ([late], 40), (snapshot("snap", "source"), 100)):
        world.add(*step)
        assert (bool(world.fits(world.asking(100))), world.free()) == (free == 100, {"a": free})


@pytest.mark.parametrize(("b", "size", "fits"), [(10, 10, True), (10, 11, False), (60, 1, False)])
def test_claims_in_flight_keep_a_named_claim_out_only_if_it_takes_their_room(b, size, fits):
    world = StorageCluster(report("n1", a=100, b=b), storage_class("in-b", volumeType="LVM", vgName="b"))
    world.asking(60, 60, name="earlier", on="n1")
    assert (world.rejection(world.asking(size, of="in-b")) is None) == fits
