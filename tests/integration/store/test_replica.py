import asyncio
import gc
import os
import signal
import weakref

import pytest

from moorage.cluster.kinds import PODS
from moorage.features.registry import KINDS, reduce_manifest
from moorage.store.client import STREAM, DeposedError
from moorage.store.leadership import Leadership
from moorage.store.replica import Replica
from moorage_cli.waiting import wait_until
from tests.integration.store.feed import Feed, catch_up
from tests.world import node, pod


async def test_is_not_loaded_until_the_first_listing_is_complete(store):
    replica, feed = Replica(store, KINDS, 3600), Feed(store)
    assert (await replica.step(), replica.outage()) == (False, "waiting for a watcher to fill Redis")
    await feed.open(node("n1"), phase="listing")
    assert (await replica.step(), replica.loaded) == (False, False)
    await feed.open(node("n2"))
    assert (await replica.step(), replica.outage(), set(replica.cluster.nodes)) == (True, "", {"n1", "n2"})


async def test_reloads_when_the_stream_was_trimmed_past_it(store, redis):
    feed = await Feed(store).open()
    replica = await feed.replica()
    for name in ("missed", "kept"):
        await feed.show(pod(name))
    await redis.xtrim(STREAM, maxlen=1, approximate=False)
    await catch_up(replica)
    assert set(replica.cluster.all(PODS)) == {"default/missed", "default/kept"}


@pytest.mark.parametrize("is_loaded_before", [True, False])
async def test_keeps_no_pods_until_it_needs_them_and_gives_no_answer_without(store, is_loaded_before):
    feed, replica = (
        await Feed(store).open(),
        Replica(store, KINDS, 3600, needs_pods=lambda cluster: bool(cluster.nodes)),
    )
    await feed.show(pod("before"))
    if is_loaded_before:
        await catch_up(replica)
    await feed.show(pod("after"))
    if is_loaded_before:
        await catch_up(replica)
        assert (replica.loaded, dict(replica.cluster.all(PODS))) == (True, {})
    await feed.publish(reduce_manifest(node("n1")))
    await replica.catch_up()
    assert not replica.loaded
    await catch_up(replica)
    assert (replica.loaded, replica.outage()) == (True, "")
    assert set(replica.cluster.all(PODS)) == {"default/before", "default/after"}


async def test_a_snapshot_taken_during_changes_ends_up_whole(store):
    feed = await Feed(store).open()
    for start in range(0, 2000, 500):
        await feed.publish(*((PODS, f"default/p{n}", pod(f"p{n}")) for n in range(start, start + 500)))

    async def churn():
        for number in range(200):
            await feed.publish(
                (PODS, f"default/p{number}", None), (PODS, f"default/q{number}", pod(f"q{number}"))
            )

    replica, _ = await asyncio.gather(feed.replica(), churn())
    await catch_up(replica)
    assert replica.cluster.all(PODS) == (await feed.replica()).cluster.all(PODS)
    assert len(replica.cluster.all(PODS)) == 2000


async def test_data_that_outlived_its_server_starts_a_new_epoch(store, redis):
    """As after a failover, or a restart from a snapshot: the last writes may be missing."""
    feed = await Feed(store).open()
    before = feed.epoch
    await redis.hset("moorage:v1:meta", "server", "another run id")
    with pytest.raises(DeposedError):
        await feed.show(pod())
    await feed.begin()
    assert feed.epoch != before


async def test_an_unreadable_record_or_an_unknown_kind_is_skipped(store):
    feed = await Feed(store).open(node("n1"))
    replica = await feed.replica()
    await store.publish(feed.token, feed.epoch, "open", [("nodes", "bad", b"{"), ("later", "x", b"{}")])
    await catch_up(replica)
    assert (set(replica.cluster.nodes), replica.outage()) == ({"n1"}, "")


async def test_a_deposed_watchers_writes_are_refused(store, redis):
    old = await Feed(store).open()
    await redis.delete("moorage:v1:leader:watcher")
    new = await Feed(store).open()
    assert new.epoch == old.epoch
    with pytest.raises(DeposedError):
        await old.show(pod())
    assert not await redis.exists("moorage:v1:pods")


async def test_a_lost_term_leaves_no_pending_cancellation_for_a_later_timeout_to_act_on(store):
    terms = asyncio.Queue()

    async def lead(term):
        terms.put_nowait(term)
        raise DeposedError

    running = asyncio.create_task(Leadership(store, "test").run(lead))
    for _ in range(2):
        await terms.get()

    assert running.cancelling() == 0
    running.cancel()
    await asyncio.wait([running])


async def test_a_leader_that_loses_its_lease_stops(store, redis):
    terms, stopped = asyncio.Queue(), asyncio.Event()

    async def lead(term):
        terms.put_nowait(term)
        try:
            await asyncio.Future()
        finally:
            stopped.set()

    running = asyncio.create_task(Leadership(store, "test").run(lead))
    try:
        term = await terms.get()
        term.check()
        await redis.set("moorage:v1:leader:test", "another")
        await stopped.wait()
        await redis.delete("moorage:v1:leader:test")
        assert (await terms.get()).token != term.token
        with pytest.raises(DeposedError):
            term.check()
    finally:
        running.cancel()
        await asyncio.wait([running])


async def test_what_a_term_held_is_freed_before_the_next(store, redis):
    states = asyncio.Queue()

    async def lead(_):
        state = asyncio.Event()
        state.cycle = state
        gc.freeze()  # As a replica does once it has loaded.
        states.put_nowait(weakref.ref(state))
        await state.wait()

    running = asyncio.create_task(Leadership(store, "test").run(lead))
    try:
        first = await states.get()
        assert first() is not None
        await redis.delete("moorage:v1:leader:test")
        await states.get()
        assert first() is None
    finally:
        running.cancel()
        await asyncio.wait([running])


async def test_a_lease_that_a_stalled_redis_grants_late_is_used(store, redis):
    await store.lease("warm", "up", "take", 1)  # The script is loaded, and the connection open.
    leadership, leads = Leadership(store, "test", lease_seconds=3600), asyncio.Event()

    async def lead(_):
        leads.set()

    async def has_timed_out():
        return "Timeout" in leadership.problem

    pid = (await redis.info("server"))["process_id"]
    os.kill(pid, signal.SIGSTOP)
    running = asyncio.create_task(leadership.run(lead))
    try:
        await wait_until(has_timed_out, "the first call to time out")
        os.kill(pid, signal.SIGCONT)
        await asyncio.wait_for(leads.wait(), 30)
    finally:
        os.kill(pid, signal.SIGCONT)
        running.cancel()
        await asyncio.wait([running])


async def test_a_cancellation_is_never_lost_whenever_it_comes(store):
    await store.position()

    async def ask_for_ever():
        while True:
            await store.position()

    for turns in range(40):
        task = asyncio.create_task(ask_for_ever())
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        done, _ = await asyncio.wait([task], timeout=10)
        assert done, f"lost after {turns} turns of the loop"
