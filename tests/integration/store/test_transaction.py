"""Every verb that writes treats a stale call, contention and an outage alike."""

import time

import pytest
from prometheus_client import REGISTRY

from moorage.cluster.jobs import POD_GROUPS
from moorage.features.queues.cycle_verbs import CycleVerbs
from moorage.features.queues.job_verbs import JobVerbs
from moorage.features.queues.records import ADMISSIONS, EVICTIONS
from moorage.features.queues.victim_verbs import VictimVerbs
from moorage.features.registry import BuiltInConfig as Config
from moorage.framework.engine import Engine
from moorage.framework.holds import HOLDS, Hold, Stage, attempt_changes
from moorage.protocol import CycleRequest, JobRequest, NodeSnapshot, TaskRequest, TrackRequest, VictimsRequest
from moorage.store.client import Outcome
from moorage.store.transaction import CONTENDED, SUPERSEDED, UNAVAILABLE, Transactions
from moorage_filter.calls import Calls
from moorage_filter.volcano import Tasks
from tests.integration.store.feed import Feed, catch_up
from tests.integration.store.placer import PodPlacer
from tests.volcano import member, pod_group, queue_policy
from tests.world import Slots, node, pod, reasons

ALLOW = Config(on_failure="allow")
POLICY = queue_policy({"per": "Queue", "maxRunningJobs": 5}, preemption={"maxEvictions": 5})


@pytest.fixture
async def feed(store):
    running = member("old", on="n0", status={"phase": "Running"})
    groups = pod_group("job"), pod_group("old", phase="Running")
    return await Feed(store).open(node("n0", slots=9), POLICY, *groups, running)


async def filter_call(transactions, stamp):
    verdict = await PodPlacer(transactions, Engine(ALLOW, [Slots()])).place(pod(slots=1), {"n0"}, stamp)
    return next(iter(reasons(verdict)), "")


def tasks(transactions):
    return Tasks(transactions, Engine(ALLOW, [Slots()]), Calls(transactions))


async def predicate(transactions, stamp):
    request = TaskRequest(pod(slots=1), [NodeSnapshot("n0")], stamp)
    return (await tasks(transactions).judge(request)).rejected.get("n0", "")


async def track(transactions, stamp):
    request = TrackRequest(pod(slots=1), "n0", True, stamp)
    return (await tasks(transactions).track(request)).objection


async def enqueue(transactions, stamp):
    group = transactions.replica.cluster.all(POD_GROUPS)["default/job"]
    return (await JobVerbs(transactions, ALLOW).admit(JobRequest(group, stamp=stamp))).objection


async def victims(transactions, stamp):
    evictee = transactions.replica.cluster.pod("default/old-0", "old-0")
    answer = await VictimVerbs(transactions).victims(VictimsRequest([evictee], stamp))
    return "protected" if answer.protected else ""


VERBS = [filter_call, predicate, track, enqueue, victims]


def said(verb, rejection):
    return "protected" if verb is victims else rejection.reason


def unrecorded(cause):
    return REGISTRY.get_sample_value("moorage_unrecorded_decisions_total", {"cause": cause}) or 0


@pytest.mark.parametrize("verb", VERBS)
async def test_contention_is_no_outage(feed, verb, monkeypatch):
    replica, rival = await feed.replica(), await feed.replica()
    write, before = replica.grant, unrecorded("contended")

    async def after_a_rival(*arguments, **options):
        await catch_up(rival)
        hold = Hold(rival.seq, pod("rival"), time.time())
        assert await rival.grant(rival.seq, attempt_changes("rival", hold)) is Outcome.WRITTEN
        return await write(*arguments, **options)

    monkeypatch.setattr(replica, "grant", after_a_rival)
    assert await verb(Transactions(replica, "allow"), 1) == said(verb, CONTENDED)
    assert unrecorded("contended") == before + 1


@pytest.mark.parametrize("verb", [filter_call, predicate, track])
async def test_a_stale_call_is_no_outage(feed, verb):
    replica = await feed.replica()
    newer = Hold(9, pod(slots=1), time.time(), stage=Stage.CHOSEN)
    await replica.grant(9, attempt_changes("new", newer))
    assert await verb(Transactions(replica, "allow"), 1) == SUPERSEDED.reason
    assert replica.cluster.all(HOLDS)["new"].stamp == 9


@pytest.mark.parametrize("verb", VERBS)
async def test_an_outage_falls_under_on_failure(feed, redis, verb):
    waiting, allowing = await feed.replica(), await feed.replica()
    await redis.shutdown(nosave=True)
    assert await verb(Transactions(waiting, "wait"), 1) == said(verb, UNAVAILABLE)
    if verb is not track:  # Volcano has placed the task already, so there is nothing to allow.
        assert await verb(Transactions(allowing, "allow"), 1) == ""


@pytest.mark.parametrize(
    ("verb", "kind"), [(filter_call, HOLDS), (enqueue, ADMISSIONS), (victims, EVICTIONS)]
)
@pytest.mark.parametrize("compare", [True, False])
async def test_a_stale_call_cannot_delete_a_newer_grant(feed, verb, kind, compare):
    replica = await feed.replica()
    assert await verb(Transactions(replica, "wait"), 5) == ""
    (key,) = replica.cluster.all(kind)

    assert await replica.grant(4, [(kind, key, None)], compare=compare) is Outcome.SUPERSEDED
    assert key in replica.cluster.all(kind)
    assert await replica.grant(6, [(kind, key, None)], compare=compare) is Outcome.WRITTEN
    assert key not in replica.cluster.all(kind)


async def test_one_newer_hold_does_not_keep_a_cycles_other_holds_alive(feed, monkeypatch):
    replica, rival = await feed.replica(), await feed.replica()

    async def hold(writer, name, stamp):
        await catch_up(writer)
        made = Hold(stamp, pod(name), time.time(), stage=Stage.CHOSEN)
        await writer.grant(stamp, attempt_changes(name, made))

    await hold(replica, "renewed", 1)
    await hold(replica, "left", 2)
    write = replica.grant

    async def after_the_next_cycle_began(*arguments, **options):
        monkeypatch.undo()
        await hold(rival, "renewed", 9)
        return await write(*arguments, **options)

    monkeypatch.setattr(replica, "grant", after_the_next_cycle_began)
    await CycleVerbs(Transactions(replica, "wait")).ended(CycleRequest(5))
    assert {key: bool(each.expires) for key, each in replica.cluster.all(HOLDS).items()} == {
        "renewed": False,
        "left": True,
    }
