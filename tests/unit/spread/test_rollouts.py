"""An Argo Rollout is spread as a Deployment is."""

import pytest

from tests.e2e.builders import group, manifest, spread_policy
from tests.world import World, node, owned, pod, workload

ARGO = "argoproj.io/v1alpha1"
STRATEGIES = {
    "a canary with a surge of 1": ({"canary": {"maxSurge": 1}}, {"b1"}),
    "a canary with the default surge of 25%": ({"canary": {}}, {"b1"}),
    "a canary with a surge of 2": ({"canary": {"maxSurge": 2}}, {"a1", "b1"}),
    "a canary with traffic routing": ({"canary": {"maxSurge": 1, "trafficRouting": {}}}, {"a1", "b1"}),
    "blue-green": ({"blueGreen": {"activeService": "web"}}, {"a1", "b1"}),
}


@pytest.mark.parametrize(("strategy", "expected"), STRATEGIES.values(), ids=STRATEGIES.keys())
def test_max_spans_its_revisions_with_the_surge_on_top(strategy, expected):
    rollout = manifest(ARGO, "Rollout", "web", spec={"replicas": 4, "strategy": strategy})
    revisions = [owned(workload("ReplicaSet", f"web-{n}", replicas=2), "Rollout/web", ARGO) for n in (1, 2)]
    world = World(
        node("a1"), node("b1"), rollout, *revisions, spread_policy(group("a", 9, max=2), group("b"))
    )
    world.run(a1=2)
    world.run(options={"owner": "ReplicaSet/web-2"}, a1=1)

    assert world.fits(pod(owner="ReplicaSet/web-2")) == expected
