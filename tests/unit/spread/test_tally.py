"""The counts that are kept between calls equal those of a fresh look at the cluster."""

from random import Random

import msgspec
import pytest
from msgspec.structs import replace

from moorage.cluster.kinds import PODS
from moorage.cluster.pod import GATE
from moorage.cluster.selector import match_labels
from moorage.framework.quota import AFFINITY_ANNOTATION, GROUP_ANNOTATION
from tests.e2e.builders import GROUP, group, spread_policy
from tests.world import World, deployment, node, pod

NAMES = ["a1", "a2", "b1", "c1", "x1"]


def quota(world, asking):
    attempt = (world.engine.gate_attempt if asking.gated else world.engine.attempt)(asking, world.cluster)
    return attempt.filter(set()).quotas["spread"][0]


@pytest.mark.parametrize("enforce_at", ["Scheduling", "Admission"])
@pytest.mark.parametrize("seed", range(10))
def test_a_quota_does_not_depend_on_earlier_calls(seed, enforce_at):
    random = Random(seed)
    policy = spread_policy(group("a", 5, max=8), group("b", 3), group("c", 2), enforceAt=enforce_at)
    world = World(policy, *deployment(30, revisions=2), *map(node, NAMES))

    def any_pod():
        made = pod(f"p{random.randrange(30)}", owner=f"ReplicaSet/web-{random.randint(1, 2)}")
        return replace(made, uid=f"{made.name}-{random.randrange(2)}")

    def pinned(name):
        affinity = msgspec.json.encode(match_labels({GROUP: name})).decode()
        return {GROUP_ANNOTATION: name, AFFINITY_ANNOTATION: affinity}

    changes = [
        *[lambda: world.put(replace(any_pod(), node=random.choice([*NAMES, "", "unseen"])))] * 6,
        lambda: world.put(replace(any_pod(), annotations=pinned(random.choice("abc")))),
        lambda: world.put(replace(any_pod(), node="a1", deleting=True)),
        lambda: world.put(replace(any_pod(), node="b1", phase="Failed")),
        lambda: world.cluster.put(PODS, any_pod().key, None),
        lambda: world.filter(any_pod()),
        lambda: world.add(node(random.choice(NAMES), **{GROUP: random.choice("abx")})),
    ]
    for _ in range(60):
        for change in random.choices(changes, k=random.randint(1, 3)):
            change()
        asking = replace(
            any_pod(), gates=(GATE,) if enforce_at == "Admission" and random.random() < 0.5 else ()
        )
        kept, world.cluster.cached = world.cluster.cached, {}
        fresh = quota(world, asking)
        world.cluster.cached = kept
        assert quota(world, asking) == fresh
