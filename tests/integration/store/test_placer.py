import asyncio
import time

import pytest

from moorage.cluster.duration import Duration
from moorage.cluster.kinds import SOURCE, SOURCE_KEY
from moorage.cluster.source import SourceStatus
from moorage.features.registry import BuiltInConfig as Config
from moorage.features.registry import reduce_manifest
from moorage.framework.controller.writer import woken_now
from moorage.framework.engine import Engine
from moorage.framework.holds import HOLDS, WAITS
from moorage.service.settings import HoldSettings
from moorage.store.transaction import SUPERSEDED, UNAVAILABLE, Transactions
from moorage_cli.waiting import wait_until
from moorage_filter.placer import PAUSES, TOO_MANY
from tests.integration.store.feed import Feed, catch_up
from tests.integration.store.placer import PodPlacer
from tests.world import Slots, node, pod, reasons

NODES = {f"n{number}" for number in range(8)}
IMPATIENT = Config(holds=HoldSettings(max_wait=Duration(0)))


@pytest.fixture
async def feed(store):
    return await Feed(store).open(*(node(name, slots=1) for name in NODES))


async def worker(feed, config=IMPATIENT):
    replica = await feed.replica()
    return replica, PodPlacer(
        Transactions(replica, config.on_failure), Engine(config, [Slots()]), clock=lambda: 0
    )


async def test_a_replica_that_has_not_seen_a_hold_catches_up_and_decides_again(feed):
    (_, first), (_, second) = await worker(feed), await worker(feed)
    await first.place(pod("one", slots=1), {"n0"}, 1)
    assert (await second.place(pod("two", slots=1), {"n0", "n1"}, 2)).nodes == {"n1"}


async def test_a_retry_rewrites_a_wait_only_if_the_pod_was_woken_or_has_changed(feed):
    replica, placer = await worker(feed)
    retried = {"version": "2", "unschedulable": "no node"}
    stamps = []
    for stamp, fields in enumerate([{}, retried, retried | {"annotations": woken_now()}], 1):
        assert not (await placer.place(pod(slots=2, fields=fields), NODES, stamp)).nodes
        stamps.append(replica.cluster.all(WAITS)["new"].stamp)
    assert stamps == [1, 1, 3]


async def test_a_retry_that_repeats_a_wait_still_supersedes_the_call_that_stalled(feed):
    (_, prompt), (_, stalled) = await worker(feed), await worker(feed)
    await prompt.place(pod(slots=2), NODES, 1)
    await prompt.place(pod(slots=2), NODES, 3, is_retry=True)
    await feed.publish(reduce_manifest(node("n0", slots=2)))
    await catch_up(stalled._replica)
    assert reasons(await stalled.place(pod(slots=2), NODES, 2)) == {SUPERSEDED.reason}


async def test_a_stalled_replica_cannot_overwrite_the_answer_that_was_given(feed):
    (replica, prompt), (_, stalled) = await worker(feed), await worker(feed)
    await prompt.place(pod(slots=1), {"n0"}, stamp=2)
    assert reasons(await stalled.place(pod(slots=1), {"n1"}, stamp=1)) == {SUPERSEDED.reason}
    await catch_up(replica)
    assert replica.cluster.all(HOLDS)["new"].nodes == {"n0"}


async def test_a_call_about_an_older_version_of_the_pod_cannot_overwrite_its_hold(feed):
    replica, placer = await worker(feed)
    await placer.place(pod(slots=1, fields={"version": "10"}), {"n0"}, stamp=1)
    late = await placer.place(pod(slots=1, fields={"version": "9"}), {"n1"}, stamp=2)
    assert reasons(late) == {SUPERSEDED.reason}
    assert replica.cluster.all(HOLDS)["new"].nodes == {"n0"}


async def test_past_the_most_open_holds_only_pods_that_have_one_or_need_none_pass(feed):
    _, placer = await worker(feed, Config(holds=HoldSettings(max_open=2)))
    for number in range(2):
        await placer.place(pod(f"held-{number}", slots=1), {f"n{number}"}, 1)
    assert reasons(await placer.place(pod("third", slots=1), {"n2"}, 1)) == {TOO_MANY.reason}
    assert (await placer.place(pod("held-0", slots=1), {"n2"}, 2)).nodes == {"n2"}
    assert (await placer.place(pod("plain"), {"n2"}, 1)).nodes == {"n2"}


async def test_a_call_waits_for_a_young_hold_and_then_offers_a_shortlist(feed):
    replica, placer = await worker(feed, Config(holds=HoldSettings(max_wait=Duration(2), shortlist=3)))
    assert (await placer.place(pod("one", slots=1), NODES, 1)).nodes == NODES
    pauses = PAUSES.labels("holds")._value
    before = pauses.get()
    waiting = asyncio.create_task(placer.place(pod("two", slots=1), NODES, 2))

    async def is_waiting():
        return pauses.get() > before

    await wait_until(is_waiting, "the call to pause", interval=0.001)
    await feed.show(pod("one", slots=1, on="n0"))
    await replica.step()
    offered = (await waiting).nodes
    assert len(offered) == 3
    assert "n0" not in offered


async def test_a_hold_ends_when_its_pod_is_no_longer_any_policys_concern(feed):
    replica, placer = await worker(feed)
    await placer.place(pod(slots=1), NODES, 1)
    await placer.place(pod(), NODES, 2)
    assert not replica.cluster.all(HOLDS)


@pytest.mark.parametrize(("on_failure", "expected"), [("wait", {UNAVAILABLE.reason}), ("allow", set())])
async def test_without_redis_only_pods_that_need_a_hold_are_affected(feed, redis, on_failure, expected):
    replica, placer = await worker(feed, Config(on_failure=on_failure))
    await redis.shutdown(nosave=True)
    assert reasons(await placer.place(pod(slots=1), NODES, 1)) == expected
    assert (await placer.place(pod("plain"), NODES, 2)).nodes == NODES
    assert replica.outage().startswith("Redis is unavailable")


async def test_state_older_than_the_limit_grants_nothing(feed):
    await feed.publish(
        (SOURCE, SOURCE_KEY, SourceStatus("open", time.time() - 7200, True, "no route to host"))
    )
    replica, placer = await worker(feed)
    assert reasons(await placer.place(pod(slots=1), NODES, 1)) == {UNAVAILABLE.reason}
    assert replica.outage().endswith("old: no route to host")


async def test_after_redis_is_lost_holds_are_written_back_before_anything_is_granted(feed, redis):
    (knowing, first), (_, unaware) = await worker(feed), await worker(feed)
    await first.place(pod("one", slots=1), {"n0"}, 1)
    await redis.flushall()
    assert reasons(await unaware.place(pod("two", slots=1), {"n0"}, 2)) == {UNAVAILABLE.reason}

    await feed.open(*(node(name, slots=1) for name in NODES), phase="settling")
    _, early = await worker(feed)
    assert reasons(await early.place(pod("two", slots=1), {"n0"}, 3)) == {UNAVAILABLE.reason}
    await catch_up(knowing)

    await feed.open()
    _, late = await worker(feed)
    assert (await late.place(pod("two", slots=1), {"n0", "n1"}, 4)).nodes == {"n1"}
