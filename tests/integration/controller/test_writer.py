"""The controller tells a write that a real API server rejects from one that lost a race."""

import json
import math
import uuid

import pytest
from structlog.testing import capture_logs

from moorage.cluster.kinds import PODS
from moorage.cluster.reading.pod import reduce_pod
from moorage.features.registry import RESOURCES
from moorage.framework.controller import rejected_writes
from moorage.framework.controller.rejected_writes import FORGET_SECONDS, RejectedWrites
from moorage.framework.controller.writer import WRITES, Writer
from moorage.kube.api import Api
from moorage.store.leadership import Term
from moorage_cli.sandbox.client import connect
from moorage_cli.waiting import wait_until
from tests.admission_policy import MESSAGE, denying
from tests.e2e.builders import manifest, pod

WRITERS = {
    "wake": lambda writer, pod: writer.annotate("wake", pod, {"a": "b"}, exact=False),
    "cost": lambda writer, pod: writer.annotate("cost", pod, {"a": "b"}, exact=True),
    "status": lambda writer, pod: writer.set_status(PODS, pod, {"message": "new"}),
    "event": lambda writer, pod: writer.event(PODS, pod, "Normal", "Tested", "text"),
    "evict": lambda writer, pod: writer.evict(pod),
}


@pytest.fixture
async def client(api_server):
    async with connect(api_server) as client:
        yield client


@pytest.fixture
async def writer(api_server):
    term = Term()
    term.ends_at = math.inf
    async with Api(str(api_server.kubeconfig)) as api:
        yield Writer(api, term, RESOURCES)


async def new_namespace(client):
    return (await client.create(manifest("v1", "Namespace", f"n-{uuid.uuid4()}")))["metadata"]["name"]


async def new_pod(client, namespace):
    return reduce_pod(json.dumps(await client.create(pod("web"), namespace)).encode())


def counted(result):
    return sum(WRITES.labels(action, result)._value.get() for action in WRITERS)


@pytest.mark.parametrize("reason", ["Invalid", "Forbidden", "RequestEntityTooLarge"])
async def test_a_denied_write_is_logged_counted_and_backed_off(client, writer, reason, monkeypatch):
    monkeypatch.setattr(rejected_writes, "FIRST_DELAY_SECONDS", 3600)
    frozen, other = [await new_pod(client, await new_namespace(client)) for _ in range(2)]
    failed = counted("failed")

    async with denying(client, f"request.?namespace.orValue('') == '{frozen.namespace}'", reason):
        with capture_logs() as logs:
            for write in [*WRITERS.values()] * 3:
                assert not await write(writer, frozen)
        assert await WRITERS["wake"](writer, other)

    assert counted("failed") == failed + len(WRITERS)
    assert [line["event"] for line in logs] == [f"cannot write: {action}" for action in WRITERS]
    assert all(MESSAGE in line["cause"] for line in logs)


async def test_the_write_is_made_once_the_policy_is_gone(client, writer):
    frozen = await new_pod(client, await new_namespace(client))
    async with denying(client, f"request.?namespace.orValue('') == '{frozen.namespace}'"):
        assert not await WRITERS["wake"](writer, frozen)

    await wait_until(lambda: WRITERS["wake"](writer, frozen), "the wake")


async def test_an_invalid_write_is_a_failure(client, writer):
    target, failed = await new_pod(client, await new_namespace(client)), counted("failed")

    assert not await writer.annotate("wake", target, {"not a key": ""}, exact=False)
    assert counted("failed") == failed + 1


async def test_a_race_is_no_failure_and_delays_no_write(client, writer):
    namespace = await new_namespace(client)
    replaced, failed = await new_pod(client, namespace), counted("failed")
    await client.delete("Pod", "web", namespace)
    assert not await WRITERS["wake"](writer, replaced)

    successor = await new_pod(client, namespace)
    await client.delete("Namespace", namespace)

    async def refuses_events():
        return not await WRITERS["event"](writer, replaced)

    await wait_until(refuses_events, "the namespace to be terminating")
    for write in WRITERS.values():
        assert not await write(writer, replaced)
    assert counted("failed") == failed
    assert await WRITERS["wake"](writer, successor)


def test_the_delay_doubles_up_to_half_a_minute():
    rejections, tried = RejectedWrites(), []
    for now in range(100):
        if rejections.is_due("write", now):
            tried.append((now, rejections.record("write", "denied", now)))

    assert tried == [(0, True), *((now, False) for now in (1, 3, 7, 15, 31, 61, 91))]
    rejections.record("another", "denied", 100 + FORGET_SECONDS)
    assert rejections.record("write", "denied", 100 + FORGET_SECONDS)
