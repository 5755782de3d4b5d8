"""The running services, asked as kube-scheduler, open-local's driver and Prometheus ask them."""

import asyncio
import json
import os
import signal

import pytest
from prometheus_client.parser import text_string_to_metric_families

from moorage.kube.manifests import read_manifests
from moorage_cli.shipped import EXAMPLES
from moorage_cli.waiting import wait_until
from moorage_gateway.volcano.wire import ALLOCATED
from tests.running import FIXTURES, run_on_files
from tests.unit.storage.builders import CLASSES, GI, capacity, claim, inline, node, pod, report, volume

RECORDINGS = sorted((FIXTURES / "open-local").glob("*.json"))
ALLOCATIONS = "moorage:v1:allocations"


@pytest.fixture(scope="module")
async def running(tmp_path_factory):
    async with run_on_files(tmp_path_factory.mktemp("storage"), node("n1"), replicas=2) as running:
        yield running


@pytest.fixture
async def moorage(running):
    await running.load(node("n1"))
    await until_length(running, ALLOCATIONS, 0)
    return running


async def until_length(moorage, key, expected):
    async def has_it():
        return await moorage.redis.hlen(key) == expected

    await wait_until(has_it, f"{expected} entries in {key}", interval=0.02)
    await moorage.caught_up()


def route(name, on="n1"):
    return f"/apis/scheduling/default/persistentvolumeclaims/{name}?volumeType=LVM&nodeName={on}"


async def offered(moorage, asking, nodes=("n1",)):
    return (await moorage.ask("/scheduler/predicates?dryRun=true", {"Pod": asking, "NodeNames": nodes}))[
        "NodeNames"
    ]


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
async def test_answers_match_those_recorded_from_open_local(moorage, path):
    """Scores differ on purpose, and the strategy changes nothing else in these recordings."""
    recording = json.loads(path.read_text())
    await moorage.load(*recording["objects"])
    for call in (call for call in recording["calls"] if "defect" not in call):
        expected = call["response"]
        if call["path"].startswith("/apis/"):
            status, answer = await moorage.post(call["path"], b"")
            assert (status, answer if status == 200 else None) == (call["status"], expected)
            assert ("Insufficient" in answer) == ("hugedev" in call["path"])
            await moorage.caught_up()
            continue
        answer = await moorage.ask(call["path"] + "?dryRun=true", call["request"])
        if call["path"].endswith("priorities"):
            assert [each["Host"] for each in answer] == [each["Host"] for each in expected]
            assert all(0 <= each["Score"] <= 10 for each in answer)
        else:
            failed = [*(answer.get("FailedNodes") or ()), *(answer.get("FailedAndUnresolvableNodes") or ())]
            assert {"NodeNames": answer["NodeNames"], "FailedNodes": sorted(failed)} == expected


async def test_example_answers_as_the_docs_say(moorage):
    await moorage.load(*read_manifests(EXAMPLES / "storage-cluster.yaml"))
    answer = await moorage.ask(
        "/scheduler/predicates?dryRun=true", (EXAMPLES / "storage-filter.json").read_bytes()
    )
    assert answer["NodeNames"] == ["node-2"]


async def test_d9_the_word_insufficient_means_lack_of_space_and_nothing_else(moorage):
    await moorage.load(*CLASSES, node("n1"), report("n1", a=5), claim("c", 90, on="n1"), pod("p", "c"))
    (status, text), (other_status, other_text) = await asyncio.gather(
        moorage.post(route("c"), b""), moorage.post(route("Insufficient"), b"")
    )
    assert (status, other_status) == (500, 500)
    assert text.startswith("Insufficient")
    assert "needs 90Gi, free is 5Gi in a" in text
    assert "Insufficient" not in other_text


async def test_d14_odd_calls_get_an_answer(moorage):
    await moorage.load(*CLASSES, node("n1"), node("n2"), report("n1", a=5), claim("c", 5))
    whole_nodes = {"Pod": pod("p", "c"), "Nodes": {"items": [node("n1"), node("n2")]}}
    answer = await moorage.ask("/scheduler/predicates?dryRun=true", whole_nodes)
    assert answer["Nodes"]["items"] == [node("n1")]
    assert (await moorage.post("/scheduler/priorities", b"{"))[0] == 400
    assert await moorage.post(route("c", on=""), b"") == (400, "the query parameter nodeName is missing\n")


async def test_calls_at_once_to_two_replicas_never_share_a_device(moorage):
    names = [f"c{number}" for number in range(10)]
    claims = [each for name in names for each in (claim(name, 10, "ssd", on="n1"), pod(name, name))]
    await moorage.load(*CLASSES, node("n1"), report("n1", ssd=[10] * 8), *claims)

    answers = await asyncio.gather(*(moorage.post(route(name), b"") for name in names for _ in "12"))

    given = {
        (answer["persistentVolumeClaim"], answer["device"]) for status, answer in answers if status == 200
    }
    assert len(given) == len(dict(given)) == len({device for _, device in given}) == 8
    assert sum("Insufficient" in answer for _, answer in answers) == 4


async def test_claim_that_the_watch_has_not_shown_never_passes(moorage):
    await moorage.load(*CLASSES, node("n1"), report("n1", a=5))
    answer = await moorage.ask("/scheduler/predicates", {"Pod": pod("early", "late"), "NodeNames": ["n1"]})
    assert answer["NodeNames"] == []
    assert "has not seen the pod's claim: late" in json.dumps(answer)


async def test_watcher_keeps_a_charge_until_the_figure_reflects_it(moorage):
    base = [*CLASSES, node("n1"), claim("fits", 40, "csi"), claim("too-large", 41, "csi")]
    made = [claim("c", 60, "csi", on="n1", bound=True), volume("c", 60, of="csi")]
    await moorage.load(*base, capacity("n1", 100))
    await until_length(moorage, "moorage:v1:baselines", 1)
    for figure in (100, 40):
        await moorage.load(*base, *made, capacity("n1", figure))
        assert [await offered(moorage, pod("p", name)) for name in ("fits", "too-large")] == [["n1"], []]
    await moorage.load(*base)
    await until_length(moorage, "moorage:v1:baselines", 0)


async def test_under_volcano_a_tentative_task_takes_its_nodes_space(moorage):
    claims = [claim(name, 60) for name in ("first", "second")]
    await moorage.load(*CLASSES, node("n1"), node("n2"), report("n1", a=100), report("n2", a=100), *claims)
    first, second = (
        {"UID": name, "Job": f"default/{name}", "Pod": pod(name, name)} for name in ("first", "second")
    )
    assert await moorage.ask("/predicate", {"task": first, "node": {"Name": "n1"}}) == {}
    await moorage.caught_up()

    taken = {"Name": "n1", "Tasks": {"first": first | {"NodeName": "n1", "Status": ALLOCATED}}}
    answers = [
        await moorage.ask("/predicate", {"task": second, "node": each}) for each in (taken, {"Name": "n2"})
    ]

    assert [answer.get("errorMessage") for answer in answers] == [
        "node has too little free space in its volume groups",
        None,
    ]
    await moorage.load(*(pod(name, on="n1") for name in ("first", "second")))
    await until_length(moorage, "moorage:v1:holds", 0)


async def test_gauges_and_version(moorage):
    disk = volume("disk", 1, attributes={"volumeType": "Device", "Device": "/dev/ssd0"})
    await moorage.load(
        *CLASSES, node("n1"), report("n1", a=100, ssd=[10], mounts=[20]), disk, pod("p", inline(30), on="n1")
    )
    families = text_string_to_metric_families((await moorage.get("/metrics"))[1])
    samples = {
        each.name: (each.labels, each.value)
        for family in families
        for each in family.samples
        if each.name.startswith("local_")
    }
    group, device, mount = (
        {"nodename": "n1"} | each for each in ({"vgname": "a"}, {"name": "/dev/ssd0"}, {"name": "/mnt/0"})
    )
    of_disk = {"pv_name": "pvc-disk", "pv_type": "Device", "storage_name": "/dev/ssd0"}
    of_disk |= {"pvc_ns": "default", "pvc_name": "disk"}
    assert samples == {
        "local_volume_group_total": (group, 100 * GI),
        "local_volume_group_used": (group, 30 * GI),
        "local_device_total": (device | {"type": "ssd"}, 10 * GI),
        "local_device_available": (device | {"type": "ssd"}, 10 * GI),
        "local_device_bind": (device, 1),
        "local_mount_point_total": (mount | {"type": "ssd"}, 20 * GI),
        "local_mount_point_available": (mount | {"type": "ssd"}, 20 * GI),
        "local_mount_point_bind": (mount, 0),
        "local_allocated_num": ({"nodename": "n1"}, 1),
        "local_local_pv": ({"nodename": "n1", "status": "Bound"} | of_disk, GI),
        "local_inline_volume": (
            group | {"pod_namespace": "default", "pod_name": "p", "volume_name": "v0"},
            30 * GI,
        ),
    }
    status, text = await moorage.get("/version")
    assert (status, text[0].isdecimal()) == (200, True)


async def test_d10_allocation_outlives_redis_and_every_worker_and_ends_with_its_claim(moorage):
    base = [*CLASSES, node("n1"), claim("next", 41, "named"), pod("p", "c")]
    await moorage.load(*base, report("n1", a=100), claim("c", 60, on="n1"))
    first = await moorage.ask(route("c"), b"")
    # Decided again, the claim would now go into b.
    await moorage.load(*base, report("n1", a=100, b=60), claim("c", 60, on="n1"))

    async def answer():
        status, body = await moorage.post(route("c"), b"")
        assert "Insufficient" not in body
        return status == 200 and body

    await moorage.redis.flushall()
    await until_length(moorage, ALLOCATIONS, 1)
    for name in ("filter-1", "filter-2"):
        os.kill(moorage.stack.children[name].pid, signal.SIGKILL)
    assert await wait_until(answer, "a filter worker to be back") == first
    await moorage.stack.wait_ready(60)
    assert await offered(moorage, pod("next", "next")) == []

    await moorage.load(*base, report("n1", a=100))
    await until_length(moorage, ALLOCATIONS, 0)
    assert await offered(moorage, pod("next", "next")) == ["n1"]
