"""The summary that the gateway falls back on covers every pod that a policy could reject."""

from random import Random

import pytest

from moorage.cluster.kinds import SOURCE, SOURCE_KEY
from moorage.cluster.scopes import ScopeIndex
from moorage.cluster.source import SourceStatus
from moorage.features.registry import FEATURES, reduce_manifest
from moorage.framework.quota import GROUP_ANNOTATION
from tests import every_kind
from tests.e2e.builders import five_three_two, group, manifest, spread_policy
from tests.unit.topology import builders as topology
from tests.world import World, node, pod

VERSION = "moorage.dev/v1alpha1"
PODS = [reduce_manifest(each)[2] for each in every_kind.waiting_pods()]


def live_world(*manifests):
    world = World(*manifests)
    world.cluster.put(SOURCE, SOURCE_KEY, SourceStatus("open", 0, live=True))
    return world


def summary_of(world):
    return FEATURES.summarize(world.engine.policies, world.cluster)


@pytest.mark.parametrize("seed", range(40))
def test_a_pod_that_is_not_covered_passes_every_node_and_takes_no_hold(seed):
    random = Random(seed)
    share = random.choice([0.3, 0.6, 0.9])
    world = World(
        *(each for each in every_kind.cluster() if each["kind"] == "Node" or random.random() < share)
    )
    summary = summary_of(world)
    for each in PODS:
        if not summary.covers_pod(each):
            assert world.fits(each) == set(every_kind.NAMES), each.name
            assert not world.attempt(each).needs_hold, each.name


def seeded_world(seed):
    """Some of every kind of object, with some policies audited."""
    random = Random(seed)
    selecting = {"podSelector": {"matchLabels": {"app": "web"}}}
    limits = [{"per": "Namespace", "maxRunningJobs": 1}]
    more = [
        manifest(VERSION, "LoadPolicy", "load", spec=selecting),
        manifest(VERSION, "PlacementRule", "scoring", spec=selecting | {"score": "1"}),
        manifest(
            VERSION, "QueuePolicy", "gating", spec=selecting | {"enforceAt": "Admission", "limits": limits}
        ),
        topology.report(*topology.cpus(8), name="c1", overcommit_cpu_manager="static"),
        node("d1") | {"metadata": {"name": "d1", "annotations": topology.katalyst(cpu_overcommit_ratio="x")}},
    ]
    objects = [
        each for each in (*every_kind.cluster(), *more) if each["kind"] == "Node" or random.random() < 0.6
    ]
    audited = [each for each in objects if each["apiVersion"] == VERSION and random.random() < 0.5]
    return live_world(*objects, *(each | {"spec": each["spec"] | {"mode": "Audit"}} for each in audited))


def test_each_policy_says_that_it_concerns_every_pod_that_has_a_demand():
    with_demands = set()
    for world in map(seeded_world, range(40)):
        for policy in world.engine.policies:
            pods = [each for each in PODS if policy.demand(each, world.cluster) is not None]
            concerned = ScopeIndex(policy.concerns(world.cluster))
            assert [each.name for each in pods if not concerned.covers(each)] == [], policy.name
            assert set(policy.concerns(world.cluster)) <= set(summary_of(world).concerned)
            with_demands.update([policy.name] if pods else ())
    assert with_demands == {policy.name for policy in world.engine.policies}


def test_a_pod_with_an_empty_group_annotation_is_not_taken_for_pinned():
    summary = summary_of(live_world(spread_policy(group("a", max=0), enforceAt="Admission")))
    covered = [
        summary.covers_pod(pod(fields={"annotations": {GROUP_ANNOTATION: each}})) for each in ("", "a")
    ]
    assert covered == [True, False]


def test_a_namespace_that_the_watch_has_not_shown_is_covered():
    policy = five_three_two(namespaceSelector={"matchLabels": {"tier": "web"}}) | {
        "kind": "ClusterSpreadPolicy"
    }
    summary = summary_of(live_world(policy, manifest("v1", "Namespace", "other")))
    assert summary.covers_pod(pod(fields={"namespace": "new"}))
    assert not summary.covers_pod(pod(fields={"namespace": "other"}))


def test_the_gateway_passes_a_plain_pod_by_itself_only_in_a_live_cluster():
    assert summary_of(World(node("a1"))).concerned is None
    assert not ScopeIndex(summary_of(live_world(node("a1"))).concerned).covers(pod())


def test_a_cluster_without_policies_covers_no_plain_pod():
    assert not summary_of(World(node("a1"))).covers_pod(pod())


@pytest.mark.parametrize(("mode", "is_covered"), [("Enforce", True), ("Audit", False)])
def test_a_spread_policy_covers_its_own_pods_unless_it_only_audits(mode, is_covered):
    summary = summary_of(World(five_three_two(mode=mode)))
    assert summary.covers_pod(pod()) is is_covered
    for other in (pod(app="other"), pod(fields={"namespace": "other"}), pod(owner="DaemonSet/web")):
        assert not summary.covers_pod(other)
