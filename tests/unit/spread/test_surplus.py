"""Which pods a rebalance spares."""

import pytest

from moorage.features.spread.costs import COST
from moorage.features.spread.records import OUR_COST
from moorage.features.spread.surplus import surplus_pods
from tests.unit.spread.test_costs import surveyed, world
from tests.world import pod_manifest

SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SCRATCH = [{"name": "scratch", "emptyDir": {}}, {"name": "shm", "emptyDir": {"medium": "Memory"}}]

SPARED = {
    "an emptyDir": ({}, SCRATCH[:1]),
    "an emptyDir in memory": ({}, SCRATCH[1:]),
    "an emptyDir that is not listed as disposable": ({f"{SAFE}-local-volumes": "shm"}, SCRATCH),
    "the user's positive cost": ({COST: "1"}, []),
    "the user's positive cost over Moorage's": ({COST: "5", OUR_COST: "-3"}, []),
    "not safe to evict": ({SAFE: "false"}, []),
    "safe to evict once complete": ({SAFE: "on-completion"}, []),
    "do-not-disrupt": ({"karpenter.sh/do-not-disrupt": "true", SAFE: "true"}, []),
    "do-not-disrupt for a time": ({"karpenter.sh/do-not-disrupt": "30m"}, []),
    "do-not-evict": ({"karpenter.sh/do-not-evict": "true"}, []),
}
MOVED = {
    "Moorage's own cost": ({COST: "-3", OUR_COST: "-3"}, []),
    "the user's cost of zero": ({COST: "0"}, []),
    "an emptyDir, but safe to evict": ({SAFE: "true"}, SCRATCH),
    "disposable emptyDirs": ({f"{SAFE}-local-volumes": "shm,scratch"}, SCRATCH),
    "do-not-disrupt turned off": ({"karpenter.sh/do-not-disrupt": "false"}, []),
}


def surplus_with(annotations, volumes):
    """Both pods are in a group that should have neither."""
    spread, made = world(2, rebalance=True), pod_manifest("marked", on="c1")
    made["metadata"]["annotations"], made["spec"]["volumes"] = annotations, volumes
    spread.add(made | {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})
    spread.run({"ready": True}, c1=1)
    return {pod.name for pod in surplus_pods(surveyed(spread))}


@pytest.mark.parametrize(("annotations", "volumes"), SPARED.values(), ids=SPARED.keys())
def test_another_pod_is_moved_in_place_of_a_spared_one(annotations, volumes):
    assert surplus_with(annotations, volumes) == {"old-000"}


@pytest.mark.parametrize(("annotations", "volumes"), MOVED.values(), ids=MOVED.keys())
def test_pod_that_is_not_spared(annotations, volumes):
    assert surplus_with(annotations, volumes) == {"marked", "old-000"}
