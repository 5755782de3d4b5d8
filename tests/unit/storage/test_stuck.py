"""Which pods are freed from their selected node."""

import pytest

from moorage.features.storage.grants import BASELINES, Baseline
from moorage.features.storage.stuck import NODE_IS_GONE, TIMED_OUT, selections, stuck_pods
from tests.unit.storage.builders import GI, capacity, claim, node, report, restore, storage_class, volume
from tests.unit.storage.cluster import StorageCluster

GRACE, TIMEOUT = 10, 300


def stuck(world, age):
    return stuck_pods(
        world.policy, world.cluster, dict.fromkeys(selections(world.cluster), age), GRACE, TIMEOUT
    )


@pytest.mark.parametrize("of", ["lvm", "named", "ssd", "csi"])
def test_pod_is_freed_after_the_grace_if_its_volumes_do_not_fit(of):
    world = StorageCluster(report("n1", a=50, ssd=[30, 30]), capacity("n1", 50))
    world.tick()
    world.asking(30, 40, of=of, on="n1")
    assert not stuck(world, GRACE - 1)
    (found,) = stuck(world, GRACE)
    assert [each.name for each in found.claims] == ["new-0", "new-1"]


def test_d15_the_timeout_runs_from_the_selection_not_from_the_claims_creation():
    old = claim("c", 10, on="n1")
    old["metadata"]["creationTimestamp"] = "1970-01-01T00:00:01Z"
    world = StorageCluster(report("n1", a=50), old)
    world.pod("new", "c")
    assert not stuck(world, TIMEOUT - 1)
    assert not stuck_pods(world.policy, world.cluster, {("c", "n2"): TIMEOUT}, GRACE, TIMEOUT)
    assert [each.cause for each in stuck(world, TIMEOUT)] == [TIMED_OUT]


def test_pod_on_a_deleted_node_is_freed():
    world = StorageCluster()
    world.asking(1, on="gone")
    assert [each.cause for each in stuck(world, GRACE)] == [NODE_IS_GONE]


def test_slow_restore_and_another_drivers_claim_are_left_alone():
    world = StorageCluster(
        report("n1", a=50), restore("copy", 10, "snap", on="n1"), storage_class("remote", "ebs.csi.aws.com")
    )
    world.pod("restoring", "copy")
    world.asking(10, of="remote", on="n1")
    assert not stuck(world, 10 * TIMEOUT)


def test_of_pods_that_overbook_a_node_only_the_largest_is_freed():
    world = StorageCluster(report("n1", a=50))
    world.asking(10, of="named", name="small", on="n1")
    world.asking(45, of="named", name="large", on="n1")
    assert [each.pod.name for each in stuck(world, GRACE)] == ["large"]


def test_volume_that_was_made_is_kept_and_named():
    world = StorageCluster(
        report("n1", a=50),
        claim("made", 30, on="n1", bound=True),
        volume("made", 30),
        claim("rest", 40, on="n1"),
    )
    world.pod("new", "made", "rest")
    (found,) = stuck(world, GRACE)
    assert ([each.name for each in found.claims], found.anchored_by) == (["rest"], ("made",))


def test_claim_that_no_pod_uses_is_freed_but_that_of_a_bound_pod_is_not():
    world = StorageCluster(report("n1", a=50), claim("orphan", 10, on="n1"), claim("used", 20, on="n1"))
    world.pod("bound", "used", on="n1")
    (found,) = stuck(world, TIMEOUT)
    assert (found.pod, [each.name for each in found.claims]) == (None, ["orphan"])


def test_claim_that_can_never_fit_does_not_close_the_node_meanwhile():
    world = StorageCluster(report("n1", a=50))
    world.asking(90, name="huge", on="n1")
    assert world.fits(world.asking(50)) == {"n1"}


@pytest.mark.parametrize(("on", "causes"), [("n1", []), ("gone", [NODE_IS_GONE])])
def test_restore_that_the_first_figure_reflects_is_freed_only_with_its_node(on, causes):
    world = StorageCluster(capacity("n1", 40), restore("copy", 60, "snap", "csi", on=on))
    world.pod("restoring", "copy")
    world.tick()
    assert [each.cause for each in stuck(world, TIMEOUT)] == causes


FIGURES = {
    "a node's own": ("csi", [capacity("n1", 40)]),
    "with a largest volume": ("csi", [capacity("n1", 40, maximumVolumeSize="40Gi")]),
    "a zone's": ("csi", [node("n1", zone="z"), node("n2", zone="z"), capacity("z", 40, key="zone")]),
    "withdrawn": ("csi", []),
    "an SPDK node's": (
        "fast",
        [report("n1", a=40, spdk=True), storage_class("fast", volumeType="LVM", vgName="a", spdk="true")],
    ),
}


@pytest.mark.parametrize(("of", "figure"), FIGURES.values(), ids=FIGURES.keys())
def test_figure_that_is_first_seen_with_the_claim_in_flight_frees_nothing(of, figure):
    world = StorageCluster(*figure)
    world.asking(60, of=of, on="n1")
    for seconds in (1, 200):
        world.tick(seconds)
        assert not stuck(world, TIMEOUT - 1)
    assert [each.cause for each in stuck(world, TIMEOUT)] == [TIMED_OUT]


@pytest.mark.parametrize("claim_comes_first", [True, False])
def test_figure_that_falls_by_the_claims_own_size_frees_nothing(claim_comes_first):
    world = StorageCluster(capacity("n1", 100))
    steps = [lambda: world.asking(60, of="csi", on="n1"), lambda: world.add(capacity("n1", 40))]
    for step in steps if claim_comes_first else reversed(steps):
        world.tick()
        step()
    for seconds in (1, 200):
        world.tick(seconds)
        assert not stuck(world, GRACE)


def test_stored_size_that_does_not_say_which_claims_are_in_doubt_frees_nothing():
    world = StorageCluster(capacity("n1", 40))
    world.cluster.put(BASELINES, "n1/CSI/csi", Baseline(0, "n1", 40 * GI))
    world.asking(60, of="csi", on="n1")
    assert not stuck(world, GRACE)
