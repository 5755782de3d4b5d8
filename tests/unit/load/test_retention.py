"""Which samples the watcher publishes, and for how long."""

from msgspec.structs import replace

from moorage.cluster.kinds import NODES
from moorage.cluster.metrics import NODE_SAMPLES
from moorage.framework.watching.retention import Retention, sample_has_moved
from tests.load import NOW, node_metrics
from tests.unit.load.sampled import Sampled, record, server, sized_pod


class Polls(Sampled):
    def __init__(self, *manifests):
        super().__init__(server("a"), *manifests)
        self.retention = Retention(NODE_SAMPLES, sample_has_moved, 180)

    async def poll(self, seconds, cpu=None, at=None):
        """What is published of the node after a poll that lists it with this use, or not at all."""
        sample = node_metrics("a", cpu=cpu, at=NOW + (seconds if at is None else at))
        listed = {} if cpu is None else {"a": record(sample)}
        found = (await self.retention.update(listed, self.cluster, NOW + seconds)).get("a")
        return found and (found.usage["cpu"], found.is_late)


async def test_small_changes_are_not_published_until_they_add_up():
    polls = Polls()
    seen = [await polls.poll(15 * step, f"{8000 + 30 * step}m") for step in range(4)]
    assert [cpu for cpu, _ in seen] == [8000, 8000, 8000, 8090]


async def test_an_equal_sample_is_published_once_it_shows_a_new_pod():
    polls = Polls(sized_pod("p", on="a", age=0))
    for seconds, published_at in ((0, 0), (10, 0), (20, 20), (30, 20)):
        await polls.poll(seconds, 8)
        assert polls.retention.published["a"].at == NOW + published_at


async def test_a_node_that_vanishes_keeps_its_last_sample_for_a_while():
    polls = Polls()
    await polls.poll(0, 15)
    await polls.poll(100, "15010m")
    assert [await polls.poll(seconds) for seconds in (115, 280, 281)] == [(15010, True), (15010, True), None]
    assert await polls.poll(300, 2) == (2000, False)


async def test_a_sample_that_never_changes_turns_late_and_then_goes_even_if_its_clock_is_ahead():
    for at in (0, 10_000):
        polls = Polls()
        seen = [await polls.poll(seconds, 15, at) for seconds in (0, 91, 181, 200)]
        assert seen == [(15000, False), (15000, True), None, None]


async def test_a_deleted_node_loses_its_sample_at_once():
    polls = Polls()
    await polls.poll(0, 15)
    polls.cluster.put(NODES, "a", None)
    assert await polls.poll(15) is None


async def test_a_new_leader_keeps_the_samples_of_vanished_nodes_until_their_time_is_up():
    polls = Polls(node_metrics("a", cpu=15, at=NOW - 900))
    polls.retention.take_over(polls.cluster, NOW)
    assert await polls.poll(15) == (15000, True)

    polls.cluster.put(NODE_SAMPLES, "a", replace(record(node_metrics("a", cpu=15)), is_late=True))
    polls.retention.take_over(polls.cluster, NOW + 170)
    assert [await polls.poll(seconds) for seconds in (175, 185)] == [(15000, True), None]
