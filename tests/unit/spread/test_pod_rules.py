"""Spread beside the pods' own topology spread, affinity and host ports."""

from collections import Counter
from itertools import product
from random import Random

import pytest
from msgspec.structs import replace

from tests.e2e.builders import HOSTNAME, ZONE, anti_affinity, group, pod_affinity, spread_over, spread_policy
from tests.unit.spread.builders import node, pod
from tests.world import World, deployment


def burst(world, replicas, spec, permits, random=None, lag=0):
    """Place pods as a scheduler would whose own rule is `permits(node, chosen)`. Returns the chosen nodes.

    The watch shows a bind only `lag` pods later, so until then a hold stands for it.
    """
    random, chosen, unseen = random or Random(0), [], []
    for number in range(replicas):
        new = world.put(pod(f"web-{number}", spec))
        candidates = {name for name in world.cluster.nodes if permits(name, chosen)}
        if not candidates or not (offered := world.filter(new, candidates).nodes):
            break
        chosen.append(random.choice(sorted(offered)))
        unseen.append(replace(new, node=chosen[-1]))
        while len(unseen) > lag:
            world.put(unseen.pop(0))
    return chosen


def within_skew(world, key, max_skew=1):
    domain = {name: each.labels[key] for name, each in world.cluster.nodes.items()}

    def permits(name, chosen):
        counts = Counter(map(domain.get, chosen))
        return counts[domain[name]] + 1 - min(counts[each] for each in domain.values()) <= max_skew

    return permits


def apart(world, key):
    domain = {name: each.labels[key] for name, each in world.cluster.nodes.items()}
    return lambda name, chosen: domain[name] not in map(domain.get, chosen)


def groups_of(nodes):
    return Counter(name[0] for name in nodes)


def zoned(cells, replicas, *groups):
    """A cell such as "ax" is a node of group a in zone x."""
    return World(*(node(cell, cell[1]) for cell in cells), *deployment(replicas), spread_policy(*groups))


NO_B_IN_Z = ["ax", "ay", "az", "bx", "by"]


@pytest.mark.parametrize("lag", [0, 30])
@pytest.mark.parametrize("weights", [(1, 2), (3, 7)], ids=["both can be met", "the weights yield"])
def test_a_zone_that_only_one_group_serves_gets_that_groups_share(weights, lag):
    world = zoned(NO_B_IN_Z, 30, group("a", weights[0]), group("b", weights[1]))
    chosen = burst(world, 30, spread_over(ZONE), within_skew(world, ZONE), lag=lag)
    assert Counter(chosen) == {"az": 10, "bx": 10, "by": 10}


def test_a_max_does_not_yield():
    world = zoned(NO_B_IN_Z, 30, group("a", 3, max=4), group("b", 7))
    chosen = burst(world, 30, spread_over(ZONE), within_skew(world, ZONE))
    assert Counter(chosen) == {"az": 4, "bx": 5, "by": 5}


def has_layout(cells, wanted, is_valid):
    """By brute force over every way to put each group's pods into its zones."""
    zones = sorted({cell[1] for cell in cells})

    def ways(name, count):
        ranges = (range(count + 1 if name + zone in cells else 1) for zone in zones)
        return [way for way in product(*ranges) if sum(way) == count]

    layouts = product(*(ways(name, count) for name, count in wanted.items()))
    return any(is_valid([sum(column) for column in zip(*layout, strict=True)]) for layout in layouts)


def random_case(random):
    cells = [name + zone for name in "abc" for zone in "xyz" if random.random() < 0.55] or ["ax"]
    return cells, [group(name, random.randint(1, 5)) for name in sorted({cell[0] for cell in cells})]


def shares(cells, replicas, groups):
    world = zoned(cells, replicas, *groups)
    return Counter(world.place(replicas))


@pytest.mark.parametrize("seed", range(60))
def test_topology_spread_strands_no_pod_and_the_ratio_holds_wherever_it_can(seed):
    random = Random(seed)
    (cells, groups), replicas, skew = random_case(random), random.randint(1, 10), random.choice([1, 1, 2, 3])
    world, wanted = zoned(cells, replicas, *groups), shares(cells, replicas, groups)

    permits = within_skew(world, ZONE, skew)
    chosen = burst(world, replicas, spread_over(ZONE, skew), permits, random, lag=random.choice([0, 2, 99]))

    assert len(chosen) == replicas
    if has_layout(cells, wanted, lambda counts: max(counts) - min(counts) <= skew):
        assert groups_of(chosen) == wanted


@pytest.mark.parametrize("seed", range(30))
def test_the_same_holds_for_anti_affinity_by_zone(seed):
    random = Random(seed)
    cells, groups = random_case(random)
    replicas = random.randint(1, len({cell[1] for cell in cells}))
    world, wanted = zoned(cells, replicas, *groups), shares(cells, replicas, groups)

    chosen = burst(
        world, replicas, anti_affinity(ZONE), apart(world, ZONE), random, lag=random.choice([0, 9])
    )

    assert len(chosen) == replicas
    if has_layout(cells, wanted, lambda counts: max(counts) <= 1):
        assert groups_of(chosen) == wanted


HOST_PORT = {"containers": [{"name": "main", "ports": [{"containerPort": 80, "hostPort": 80}]}]}
HOST_NETWORK = {"hostNetwork": True, "containers": [{"name": "main", "ports": [{"containerPort": 80}]}]}


@pytest.mark.parametrize("lag", [0, 6])
@pytest.mark.parametrize("spec", [anti_affinity(HOSTNAME), HOST_PORT, HOST_NETWORK, spread_over(HOSTNAME)])
def test_a_group_with_too_few_nodes_for_one_pod_each_gets_one_on_each(spec, lag):
    world = zoned(["a1", "a2", "a3", "a4", "b1", "b2"], 6, group("a", 1), group("b", 5))
    assert groups_of(burst(world, 6, spec, apart(world, HOSTNAME), lag=lag)) == {"a": 4, "b": 2}


@pytest.mark.parametrize(
    ("theirs", "ours", "on"),
    [
        ({}, anti_affinity(ZONE, app="db"), "by"),
        (anti_affinity(ZONE), {}, "by"),
        ({}, pod_affinity(ZONE, app="db"), "ax"),
    ],
    ids=["it avoids them", "they avoid it", "it needs them"],
)
def test_another_workloads_pods_can_rule_a_group_out(theirs, ours, on):
    world = zoned(["ax", "by"], 4, group("a"), group("b"))
    world.put(pod("db", theirs, owner=None, app="db", on=on))
    assert burst(world, 4, ours, lambda name, _: name == "ax") == ["ax"] * 4


def test_pods_that_attract_each_other_follow_the_first():
    world = zoned(["ax", "by"], 4, group("a"), group("b"))
    chosen = burst(world, 4, pod_affinity(ZONE), lambda name, chosen: set(chosen) <= {name}, lag=2)
    assert chosen == ["ax"] * 4


def test_a_rolling_update_gives_old_pods_time_to_leave_before_the_weights_yield():
    world = World(*map(node, ["a1", "a2", "b1"]), *deployment(2, revisions=2))
    world.add(spread_policy(group("a"), group("b")))
    spec = anti_affinity(HOSTNAME)
    world.put(pod("old", spec, on="b1"))
    world.put(pod("first", spec, owner="ReplicaSet/web-2", on="a1"))
    second = world.put(pod("second", spec, owner="ReplicaSet/web-2"))

    assert not world.filter(second, {"a2"}).nodes
    world.now += 10
    assert world.filter(second, {"a2"}).nodes == {"a2"}
