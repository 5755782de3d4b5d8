"""Bodies captured from real vc-schedulers, replayed through the real services."""

import json
from collections import defaultdict

import pytest

from moorage.features.queues.limits import TOO_MANY_JOBS
from tests.e2e.builders import group, spread_policy
from tests.running import FIXTURES
from tests.volcano import queue_policy
from tests.world import node

BODIES = sorted(FIXTURES.glob("volcano-*/*.json"))
NEUTRAL = {
    "onSessionOpen": "",
    "onSessionClose": "",
    "predicate": {},
    "prioritize": {"nodeScore": {}},
    "preemptable": {"status": 0},
    "reclaimable": {"status": 0},
    "queueOverused": {"overused": False},
    "jobEnqueueable": {"status": 0},
    "jobReady": {"status": True},
    "allocateFunc": {},
    "deallocateFunc": {},
}


def captured(verb=""):
    paths = [path for path in BODIES if path.name.startswith(verb)]
    return pytest.mark.parametrize("path", paths, ids=[f"{path.parent.name}/{path.stem}" for path in paths])


async def replay(moorage, path):
    return await moorage.ask(f"/{path.stem.partition('-')[0]}", path.read_bytes())


async def test_without_a_policy_every_answer_is_neutral(moorage):
    await moorage.load()
    assert len(BODIES) > 25
    for path in BODIES:
        assert await replay(moorage, path) == NEUTRAL[path.stem.partition("-")[0]], path


def in_namespace(made, namespace):
    return made | {"metadata": made["metadata"] | {"namespace": namespace}}


def owners_and_policy(pod):
    """What a policy needs to spread the pod over group a alone."""
    meta = pod["metadata"]
    owners = [
        {"apiVersion": each["apiVersion"], "kind": each["kind"], "metadata": {"name": each["name"]}}
        for each in meta.get("ownerReferences", [])
    ]
    policy = spread_policy(group("a"))
    policy["spec"]["podSelector"] = {}
    return [in_namespace(each, meta["namespace"]) for each in (*owners, policy)]


def grouped(name, letter):
    made = node(name)
    made["metadata"]["labels"]["example.com/group"] = letter
    return made


@captured("predicate")
async def test_a_rejection_is_in_the_shape_that_this_version_reads(moorage, path):
    body = json.loads(path.read_text())
    await moorage.load(grouped(body["node"]["Name"], "x"), *owners_and_policy(body["task"]["Pod"]))
    why = "node is in none of the spread policy's groups"
    old = {"errorMessage": why, "status": [{"Code": 3, "Reason": why}]}
    assert await replay(moorage, path) == ({"status": why, "code": 3} if "1.15" in path.parent.name else old)


@captured("prioritize.")
async def test_prioritize_steers(moorage, path):
    body = json.loads(path.read_text())
    *others, wanted = (each["Name"] for each in body["nodes"])
    nodes = [grouped(wanted, "a"), *(grouped(name, "x") for name in others)]
    await moorage.load(*nodes, *owners_and_policy(body["task"]["Pod"]))
    assert list((await replay(moorage, path))["nodeScore"]) == [wanted]


@captured("jobEnqueueable")
async def test_min_resources_are_read_from_this_versions_podgroup(moorage, path):
    body = json.loads(path.read_text())
    body["job"]["Tasks"] = None
    await moorage.load(queue_policy({"resources": {"nvidia.com/gpu": 1}}, queues=[]))
    answer = await moorage.ask("/jobEnqueueable?dryRun=true", body)
    assert answer["status"] == -1
    assert answer["reason"].endswith("the job needs 2 more")


@captured("preemptable.")
async def test_young_evictees_are_protected(moorage, path):
    evictees = json.loads(path.read_text())["evictees"]
    jobs = {tuple(each["Job"].split("/")) for each in evictees}
    groups = [
        {
            "apiVersion": "scheduling.volcano.sh/v1beta1",
            "kind": "PodGroup",
            "metadata": {"namespace": space, "name": name},
        }
        for space, name in jobs
    ]
    await moorage.load(*groups, queue_policy(queues=[], preemption={"minRuntime": "876000h"}))
    assert await replay(moorage, path) == {"status": 1, "victims": []}


async def test_a_whole_cycle_of_v1_7_under_a_limit_of_one_job(moorage):
    calls = [
        json.loads(line) for line in (FIXTURES / "volcano-1.7" / "session.jsonl").read_text().splitlines()
    ]
    session = calls[0]["body"]
    cluster = [{"apiVersion": "v1", "kind": "Node"} | each["Node"] for each in session["Nodes"].values()]
    for job in session["Jobs"].values():
        spec = {"queue": job["Queue"], "minMember": job["MinAvailable"]}
        meta = {"namespace": job["Namespace"], "name": job["Name"]}
        cluster.append(
            {
                "apiVersion": "scheduling.volcano.sh/v1beta1",
                "kind": "PodGroup",
                "metadata": meta,
                "spec": spec,
            }
        )
        cluster += [
            {"apiVersion": "v1", "kind": "Pod"} | each["Pod"]
            for each in job["Tasks"].values()
            if not each["NodeName"]
        ]
    await moorage.load(*cluster, queue_policy({"per": "Namespace", "maxRunningJobs": 1}, queues=[]))

    answers = defaultdict(list)
    for call in calls:
        verb, body = call["verb"], call["body"]
        route = "reclaimable" if verb in ("queueOverused", "jobEnqueueable") else verb
        subject = (body.get("task") or body.get("job") or {}).get("Name", "")
        answers[verb, subject.removesuffix("-6d4cf56db6-m3n8v")].append(await moorage.ask(f"/{route}", body))
        await moorage.caught_up()
    assert answers["jobEnqueueable", "db"] + answers["jobEnqueueable", "train"] == [
        {"status": 0},
        {"status": -1},
    ]
    assert answers["predicate", "db"] == [{}] * 6
    assert {each["errorMessage"] for each in answers["predicate", "train-worker-0"]} == {TOO_MANY_JOBS}
    # The recording goes on as if train had passed, which leaves the last word to jobReady.
    assert (
        answers["jobReady", "db"] + answers["jobReady", "train"]
        == [{"status": True}] * 2 + [{"status": False}] * 2
    )
