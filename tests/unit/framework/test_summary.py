"""The summary that the gateway falls back on covers every pod that a policy could reject."""

from random import Random

import pytest

from moorage.features.registry import FEATURES, reduce_manifest
from tests import every_kind
from tests.e2e.builders import five_three_two
from tests.world import World, node, pod

PODS = [reduce_manifest(each)[2] for each in every_kind.waiting_pods()]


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


def test_a_cluster_without_policies_covers_no_plain_pod():
    assert not summary_of(World(node("a1"))).covers_pod(pod())


@pytest.mark.parametrize(("mode", "is_covered"), [("Enforce", True), ("Audit", False)])
def test_a_spread_policy_covers_its_own_pods_unless_it_only_audits(mode, is_covered):
    summary = summary_of(World(five_three_two(mode=mode)))
    assert summary.covers_pod(pod()) is is_covered
    for other in (pod(app="other"), pod(fields={"namespace": "other"}), pod(owner="DaemonSet/web")):
        assert not summary.covers_pod(other)
