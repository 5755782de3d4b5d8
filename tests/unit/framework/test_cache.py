import random
from dataclasses import dataclass, field

import pytest

from moorage.cluster.kinds import NODES, PODS
from moorage.features.registry import BuiltInConfig as Config
from moorage.features.spread.policy import Spread
from moorage.framework.answers import Partition
from moorage.framework.cache import Cache
from moorage.framework.engine import Engine
from tests.e2e.builders import five_three_two, group, spread_policy
from tests.world import Slots, World, deployment, node, pod


@dataclass(frozen=True)
class Noted(Slots):
    asked: list = field(default_factory=list)

    def filter(self, demand, node):
        self.asked.append(node.name)
        return super().filter(demand, node)


def test_replicas_cost_one_evaluation_per_changed_node():
    policy = Noted()
    world = World(*(node(f"n{number}", slots=9) for number in range(50)), policies=[policy])
    world.fits(pod("first", slots=1))
    assert len(policy.asked) == 50
    world.put(pod("first", slots=1, on="n7"))
    world.fits(pod("second", slots=1))
    assert policy.asked[50:] == ["n7"]


def test_a_score_is_the_weighted_mean_of_the_policies_that_concern_the_pod():
    policies = [Spread(weight=3), Slots()]
    world = World(
        node("a1", score=10), node("c1", score=99), *deployment(10), five_three_two(), policies=policies
    )
    assert world.scores(pod()) == {"a1": 6}
    assert world.scores(pod(slots=1)) == {"a1": 7, "c1": 2.5}


def test_is_bounded():
    cluster = World(*(node(f"n{number}") for number in range(10))).cluster
    cache, asked = Cache(cluster, max_bytes=10_000), []
    for question in (*range(100), 99, 0):
        cache.table(Partition, question, cache.everywhere(), asked.append)
    assert 0 < cache.size <= 10_000
    assert len(asked) == 101 * 10


def test_survives_the_journal_forgetting_removed_nodes():
    world = World(node("n1", slots=1), node("n2", slots=1), policies=[Slots()])
    assert world.fits(pod(slots=1)) == {"n1", "n2"}
    world.add(node("n1", slots=0))
    for number in range(1100):
        world.add(node(f"short-lived-{number}"))
        world.cluster.put(NODES, f"short-lived-{number}", None)
    assert len(world.cluster.journal) < 1000
    assert world.fits(pod(slots=1)) == {"n2"}


@pytest.mark.parametrize("seed", range(20))
def test_cached_and_uncached_answers_agree(seed):
    dice, policies = random.Random(seed), [Spread(), Slots()]
    names = [f"{letter}{number}" for letter in "abx" for number in range(3)]
    world = World(*deployment(30), five_three_two(), policies=policies)
    for _ in range(150):
        name, asking = dice.choice(names), pod(f"pod-{dice.randrange(25)}", slots=dice.randrange(3))
        match dice.randrange(7):
            case 0 | 1:
                world.add(node(name, slots=dice.randrange(6), score=dice.randrange(11)))
            case 2:
                world.cluster.put(*dice.choice([(NODES, name), (PODS, asking.key)]), None)
            case 3 | 4:
                world.put(pod(asking.name, slots=dice.randrange(3), on=name))
            case 5:
                world.add(spread_policy(group("a", dice.randrange(1, 4)), group(dice.choice("bx"))))
            case 6:
                world.filter(asking, dice.sample(names, 4))
        candidates = set(dice.sample(names, 6))
        cached, fresh = world.attempt(asking), Engine(Config(), policies).attempt(asking, world.cluster)
        assert cached.filter(candidates).rejected == fresh.filter(candidates).rejected
        assert cached.scores(candidates) == fresh.scores(candidates)
