"""A group is full only after ten seconds of rejections that holds and sampling did not cause."""

from moorage.framework.holds import Obstacle
from tests.e2e.builders import group, spread_policy
from tests.world import World, deployment, node, pod


def overflowing(*nodes, when_full="Overflow"):
    policy = spread_policy(group("a"), group("c", 0, max=1), group("b", 0), whenFull=when_full)
    return World(*nodes, *deployment(3), policy)


def test_uses_the_other_groups_in_listed_order_up_to_their_max():
    world, pods = overflowing(node("a1", room=0), node("b1"), node("c1")), [pod("one"), pod("two")]
    for wait in (0, 9):
        world.now += wait
        assert [world.filter(each, {"b1", "c1"}).obstacle for each in pods] == [Obstacle.FULL] * 2
    world.now += 1
    assert [world.filter(each, {"b1", "c1"}).nodes for each in pods] == [{"c1"}, {"b1"}]


def test_the_wanted_group_still_comes_first():
    world = overflowing(node("a1"), node("b1"))
    world.filter(candidates={"b1"})
    world.now += 10
    assert world.filter().nodes == {"a1"}


def test_wait_never_overflows():
    world = overflowing(node("a1"), node("b1"), when_full="Wait")
    world.filter(candidates={"b1"})
    world.now += 3600
    assert not world.filter(candidates={"b1"}).nodes


SAMPLE = {f"b{number}" for number in range(100)}


def test_a_group_that_the_sample_missed_is_not_full():
    world = overflowing(node("a1"), *map(node, SAMPLE))
    world.filter(candidates=SAMPLE)
    world.now += 30
    assert world.filter(candidates=SAMPLE).obstacle is Obstacle.SAMPLE
    world.now += 30  # Its room never shows, so something that Moorage does not model rules it out.
    assert world.filter(candidates=SAMPLE).nodes == SAMPLE


def test_a_group_without_room_is_full_in_a_large_cluster_too():
    world = overflowing(node("a1", room=0), *map(node, SAMPLE))
    assert world.filter(candidates=SAMPLE).obstacle is Obstacle.FULL


def test_rejections_by_holds_do_not_start_the_clock():
    world = World(
        node("a1"), node("b1"), *deployment(2), spread_policy(group("a"), group("b"), whenFull="Overflow")
    )
    world.filter(pod("first"), {"a1"})
    world.filter(candidates={"a1"})
    world.now += 20
    assert world.filter(candidates={"a1"}).obstacle is Obstacle.HOLDS
    world.put(pod("first", on="a1"))
    assert world.filter(candidates={"a1"}).obstacle is Obstacle.FULL
