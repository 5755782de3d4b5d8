"""Volcano's verbs over HTTP, through the real services."""

import asyncio
import json

import psutil
import pytest

from moorage.features.queues.jobs import Job
from moorage.features.registry import KINDS
from moorage.service.intake import LARGE_BODY, LARGEST_BODY
from moorage.store.client import Store
from moorage.store.replica import Replica
from moorage_cli.waiting import wait_until
from tests.e2e.builders import group, spread_policy
from tests.gateway_process import helper_of, large_bodies
from tests.volcano import (
    ALLOCATED,
    GPU,
    MODEL,
    RELEASING,
    RUNNING,
    USER,
    class_limit,
    job_info,
    member,
    node_info,
    pod_group,
    queue_policy,
    task,
)
from tests.world import deployment, node, pod_manifest

SPREAD = [
    node("a1"),
    node("a2"),
    node("b1"),
    node("x1"),
    *deployment(2),
    spread_policy(group("a"), group("b")),
]
IN_NO_GROUP = "node is in none of the spread policy's groups"
LONG_AGO = {"startTime": "2020-01-01T00:00:00Z"}


async def predicate(moorage, made, name, *tasks, **options):
    return await moorage.ask("/predicate", {"task": task(made, **options), "node": node_info(name, *tasks)})


async def holds(moorage):
    return {
        key.decode(): json.loads(value)
        for key, value in (await moorage.redis.hgetall("moorage:v1:holds")).items()
    }


async def test_a_rejection_takes_the_shape_of_the_version_that_asks(moorage):
    await moorage.load(*SPREAD)
    made = pod_manifest("new")
    assert await predicate(moorage, made, "x1", modern=True) == {"status": IN_NO_GROUP, "code": 3}
    old = {"errorMessage": IN_NO_GROUP, "status": [{"Code": 3, "Reason": IN_NO_GROUP}]}
    assert await predicate(moorage, made, "x1", modern=False) == old
    assert await predicate(moorage, made, "a1", modern=False) == {}


async def test_prioritize_steers_to_one_group_and_narrows_the_hold(moorage):
    await moorage.load(*SPREAD)
    made, names = pod_manifest("new"), ["a1", "a2", "b1"]
    assert await asyncio.gather(*(predicate(moorage, made, name) for name in names)) == [{}] * 3
    assert (await holds(moorage))["new"]["pools"] == {"spread": ["a", "b"]}
    scores = (await moorage.ask("/prioritize", {"task": task(made), "nodes": [*map(node_info, names)]}))[
        "nodeScore"
    ]
    assert min(scores["a1"], scores["a2"]) > scores.get("b1", 0) + 10_000
    assert (await holds(moorage))["new"]["pools"] == {"spread": ["a"]}


async def test_a_task_with_a_wide_hold_is_judged_again_once_a_node_shows_news(moorage):
    await moorage.load(*SPREAD)
    made = pod_manifest("new")
    assert [await predicate(moorage, made, name) for name in ("a1", "b1", "a2")] == [{}] * 3
    assert (await predicate(moorage, made, "x1"))["status"] == IN_NO_GROUP
    earlier = task(pod_manifest("earlier", on="a1"), status=ALLOCATED, on="a1")
    assert (await predicate(moorage, made, "a1", earlier))["code"] == 3
    assert (await predicate(moorage, made, "a2"))["code"] == 3


async def test_a_task_that_is_asked_about_after_prioritize_takes_its_hold_anew(moorage):
    await moorage.load(*SPREAD)
    made, names = pod_manifest("new"), ["a1", "b1"]
    assert [await predicate(moorage, made, name) for name in names] == [{}] * 2
    await moorage.ask("/prioritize", {"task": task(made), "nodes": [*map(node_info, names)]})
    assert await predicate(moorage, made, "b1") == {}
    assert (await holds(moorage))["new"]["pools"] == {"spread": ["b"]}


async def test_a_tentative_task_on_the_node_counts(moorage):
    await moorage.load(*SPREAD)
    earlier = task(pod_manifest("earlier", on="a1"), status=ALLOCATED, on="a1")
    assert (await predicate(moorage, pod_manifest("new"), "a1", earlier))["code"] == 3


async def test_allocate_and_deallocate_track_a_placement_but_not_an_eviction(moorage):
    await moorage.load(*SPREAD)
    made = pod_manifest("new")

    async def report(verb, status):
        assert await moorage.ask(f"/{verb}", {"task": task(made, status=status, on="b1")}) == {}
        return {uid: hold["node"] for uid, hold in (await holds(moorage)).items()}

    assert await report("allocateFunc", RUNNING) == {}
    assert await report("allocateFunc", ALLOCATED) == {"new": "b1"}
    assert await report("deallocateFunc", RELEASING) == {"new": "b1"}
    assert await report("deallocateFunc", 1) == {}


async def test_closing_a_session_shortens_a_holds_life_without_ending_it(moorage):
    await moorage.load(*SPREAD)
    await predicate(moorage, pod_manifest("new"), "a1")
    assert await moorage.post("/onSessionClose", {}) == (200, "")

    async def shortened():
        return (await holds(moorage))["new"].get("expires")

    assert await wait_until(shortened, "the hold to be shortened") < (await holds(moorage))["new"]["at"] + 30


@pytest.mark.parametrize("nested", [True, False], ids=["from v1.14", "up to v1.13"])
async def test_jobs_admitted_at_once_by_two_replicas_cannot_pass_a_limit(moorage, nested):
    await moorage.load(queue_policy({"resources": {GPU: 7}}))
    bodies = [{"job": job_info(pod_group(f"job-{number}", gpus=2), nested=nested)} for number in range(20)]

    async def votes(route="/jobEnqueueable"):
        return [
            each["status"] for each in await asyncio.gather(*(moorage.ask(route, body) for body in bodies))
        ]

    assert await votes("/jobEnqueueable?dryRun=true") == [0] * 20
    first = await votes()
    assert sorted(first) == [-1] * 17 + [0] * 3
    await moorage.caught_up()
    assert await votes() == first
    assert await votes("/reclaimable") == first  # As v1.7 asks.


async def test_job_enqueued_spares_an_admission_the_early_expiry(moorage):
    await moorage.load(queue_policy({"maxRunningJobs": 1}))
    body = {"job": job_info(pod_group("job"))}
    await moorage.ask("/jobEnqueueable", body)
    assert await moorage.ask("/jobEnqueued", body) == {}
    admission = json.loads(await moorage.redis.hget("moorage:v1:admissions", "default/job"))
    assert admission["expires"] == admission["lapses"]


async def test_overused_and_ready(moorage):
    running = [pod_group("running", phase="Running"), member("running", on="n1", gpus=2)]
    await moorage.load(
        node("n1", **{MODEL: "h100"}), *running, queue_policy({"resources": {GPU: 2}}, class_limit("h100", 2))
    )
    for route in ("/queueOverused", "/reclaimable"):
        answers = [await moorage.ask(route, {"queue": {"Name": name}}) for name in ("research", "other")]
        assert answers == [{"overused": True}, {"overused": False}]
    for status, ready in ((1, True), (ALLOCATED, False)):
        job = job_info(pod_group("new"), task(member("new"), status=status, on="n1"))
        assert await moorage.ask("/jobReady", {"job": job}) == {"status": ready}


async def test_victims_are_echoed_byte_for_byte_and_only_if_one_is_protected(moorage):
    await moorage.load(pod_group("low"), queue_policy(preemption={"minRuntime": "10m"}))
    old = json.dumps(
        task(member("low", 0, status=LONG_AGO), status=RUNNING) | {"Later": 1.0}, indent=3
    ).encode()
    young = json.dumps(task(member("low", 1), status=RUNNING)).encode()

    async def ask(*evictees):
        body = b'{"evictor":%s,"evictees":[%s]}' % (
            json.dumps(task(member("urgent"))).encode(),
            b",".join(evictees),
        )
        async with moorage.session.post(f"{moorage.stack.gateway_url}/preemptable", data=body) as response:
            return await response.read()

    assert await ask(old, young) == b'{"status":1,"victims":[%s]}' % old
    assert await ask(young) == b'{"status":1,"victims":[]}'
    assert await ask(old) == await ask() == b'{"status":0}'


@pytest.mark.parametrize("route", ["/preemptable", "/reclaimable"])
async def test_the_vote_never_lists_a_pod_that_conformance_spares(moorage, route):
    await moorage.load(pod_group("low"), queue_policy(preemption={"minRuntime": "10m"}))
    old, *spared = (member("low", number, status=LONG_AGO) for number in range(4))
    spared[0]["spec"]["priorityClassName"] = "system-cluster-critical"
    spared[1]["spec"]["priorityClassName"] = "system-node-critical"
    spared[2]["metadata"] |= {"namespace": "kube-system", "annotations": {}}

    async def ask(*pods):
        return await moorage.ask(
            route, {"evictor": task(member("urgent")), "evictees": list(map(task, pods))}
        )

    assert await ask(*spared, old, member("low", 9)) == {"status": 1, "victims": [task(old)]}
    assert await ask(*spared, old) == {"status": 0}


async def test_pods_that_priority_would_refuse_leave_the_budget_to_those_it_would_not(moorage):
    await moorage.load(pod_group("low"), queue_policy(preemption={"maxEvictions": 1}))
    urgent, first_peer, second_peer, low = (member("low", number) for number in range(4))
    for each in (urgent, first_peer, second_peer):
        each["spec"]["priority"] = 1000

    async def is_allowed(pod):
        body = {"evictor": task(urgent), "evictees": [task(pod)]}
        return await moorage.ask("/preemptable", body) == {"status": 0}

    assert await is_allowed(first_peer)
    for _ in range(4):  # Each replica learns that a pod of lower priority waits for the budget.
        assert not await is_allowed(low)
    await moorage.load(pod_group("low"), queue_policy(preemption={"maxEvictions": 2}))
    assert (await is_allowed(second_peer), await is_allowed(low)) == (False, True)


async def test_two_replicas_share_one_eviction_budget(moorage):
    await moorage.load(pod_group("low"), queue_policy(preemption={"maxEvictions": 3}))
    bodies = [
        {"evictor": task(member("urgent")), "evictees": [task(member("low", number))]} for number in range(10)
    ]
    answers = await asyncio.gather(*(moorage.ask("/reclaimable", body) for body in bodies))
    assert sorted(answer["status"] for answer in answers) == [0] * 3 + [1] * 7


BAD_BODIES = [
    b"",
    b"null",
    b"{}",
    b'{"task": 1, "job": 1}',
    b'{"task": {}, "node": {"Name": "n"}}',
    b"[" * 5000,
    b" " * LARGE_BODY,
]


@pytest.mark.parametrize("body", BAD_BODIES, ids=range(len(BAD_BODIES)))
async def test_no_answer_to_a_malformed_body_can_crash_volcano(services, body):
    assert await services.post("/prioritize", body) == (200, {"nodeScore": {}})
    assert await services.post("/onSessionOpen", body) == (200, "")
    for verb in [
        "predicate",
        "preemptable",
        "reclaimable",
        "queueOverused",
        "jobEnqueueable",
        "jobReady",
        "allocateFunc",
    ]:
        status, cause = await services.post(f"/{verb}", body)
        assert (status, cause[:18]) == (400, "malformed request:")


async def test_bodies_of_any_size_get_answers_that_cannot_crash_volcano(services):
    async def chunks():
        for _ in range(LARGEST_BODY // LARGE_BODY + 1):
            yield b" " * LARGE_BODY

    for verb, expected in (("onSessionOpen", b""), ("prioritize", b'{"nodeScore":{}}')):
        async with services.session.post(f"{services.stack.gateway_url}/{verb}", data=chunks()) as response:
            assert (response.status, await response.read()) == (200, expected)


async def test_small_calls_go_on_while_a_large_body_is_being_decoded(moorage):
    await moorage.load(*SPREAD)
    made = pod_manifest("new")
    large = {"task": task(made), "nodes": [node_info("a1") | {"Padding": "x" * LARGE_BODY}, node_info("b1")]}
    gateway = psutil.Process(moorage.stack.children["gateway"].pid)
    helper = helper_of(gateway)
    helper.suspend()  # Decoding now takes as long as the test likes.
    try:
        scoring = asyncio.create_task(moorage.ask("/prioritize", large))

        async def has_been_handed_over():
            return any(size > LARGE_BODY for size in large_bodies(gateway))

        await wait_until(has_been_handed_over, "the gateway to take in the body")
        assert (await predicate(moorage, made, "x1"))["code"] == 3
        assert not scoring.done()
    finally:
        helper.resume()
    assert set((await scoring)["nodeScore"]) == {"a1"}


async def test_a_limit_per_label_holds_unlabelled_jobs_and_outlasts_a_removed_label(moorage):
    limit = queue_policy({"per": "Label", "label": USER, "resources": {GPU: 4}})
    cluster = [node("a1"), limit, pod_group("running", phase="Running")]
    await moorage.load(*cluster, member("running", on="a1", gpus=4, **{USER: "ann"}))
    await wait_until(lambda: moorage.redis.hexists("moorage:v1:startedjobs", "default/running"), "its record")
    await moorage.load(*cluster, member("running", on="a1", gpus=4))
    async with Store(moorage.stack.redis_url) as store:
        started_later = Replica(store, KINDS, 30)
        await started_later.step()
    assert Job.find("default/running", started_later.cluster).label(USER) == "ann"

    async def is_held(name, **group):
        job = job_info(pod_group(name, **group))
        return (await moorage.ask("/jobEnqueueable", {"job": job}))["status"] < 0

    assert await is_held("anns", labels={USER: "ann"})
    assert await is_held("huge", gpus=40)
    assert [await is_held(name, gpus=4) for name in ("first", "second")] == [False, True]
