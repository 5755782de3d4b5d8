"""Past a limit comes a clear refusal, and the scheduler is still served."""

import asyncio
import gzip
import json
import os
import resource
import sys
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import aiohttp
import psutil
import pytest
from ruamel.yaml import YAML

from moorage.cluster.quantity import amount
from moorage.service.intake import LARGE_BODY, LARGEST_BODY, MIB
from moorage_cli.ports import LOOPBACK, free_port
from moorage_cli.processes import Command, serving
from moorage_cli.sandbox.api_server import answers
from moorage_cli.waiting import wait_until
from tests.gateway_process import helper_of, large_bodies, memory
from tests.running import FIXTURES
from tests.world import pod_manifest

FILTER = "/scheduler/predicates"
# The gateway passes it by itself, so these tests need no workers.
POD = pod_manifest("dns") | {"metadata": {"name": "dns", "namespace": "kube-system"}}
SERVE = """
import json, sys, uvloop
from moorage.service.settings import Settings
from moorage.service.intake import Limits
from moorage.service.server import Address
from moorage_gateway.access import Access
from moorage_gateway.service import serve

address = Address("127.0.0.1", int(sys.argv[1]), limits=Limits(**json.loads(sys.argv[3])))
workers = dict.fromkeys(["filter", "prioritize", "queue-policy"], [sys.argv[2]])
uvloop.run(serve(address, workers, Settings(), Access()))
"""


class Gateway:
    def __init__(self, port, session):
        self.port, self._session, self._writers = port, session, []
        (self.process,) = (each for each in psutil.Process().children() if str(port) in each.cmdline())

    async def post(self, route, body, **options):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()

        async def pieces():
            for start in range(0, len(data), MIB):
                yield data[start : start + MIB]

        url, sent = f"http://{LOOPBACK}:{self.port}{route}", data if len(data) < MIB else pieces()
        async with self._session.post(url, data=sent, **options) as response:
            return response.status, (await response.text()).strip()

    async def serves_the_scheduler(self):
        status, text = await self.post(FILTER, {"Pod": POD, "NodeNames": ["a1"]})
        return status == 200 and json.loads(text)["NodeNames"] == ["a1"]

    async def connect(self, data=b""):
        reader, writer = await asyncio.open_connection(LOOPBACK, self.port)
        self._writers.append(writer)
        writer.write(data)
        return SimpleNamespace(reader=reader, writer=writer)

    async def stall(self, route=FILTER, *, promised=100, sent=1):
        """Begin a call, and stop in the middle of its body."""
        client = await self.connect(head(route, promised))
        with suppress(ConnectionError):
            for start in range(0, sent, MIB):
                client.writer.write(b" " * min(MIB, sent - start))
                await client.writer.drain()
        return client

    def hang_up(self):
        while self._writers:
            self._writers.pop().transport.abort()


def head(route, length):
    return f"POST {route} HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\n".encode()


async def answer(client):
    lines = (await client.reader.readuntil(b"\r\n\r\n")).decode().splitlines()
    length = next(int(line.split()[1]) for line in lines if line.startswith("Content-Length"))
    return int(lines[0].split()[1]), (await client.reader.readexactly(length)).decode().strip()


@asynccontextmanager
async def run_gateway(directory, **limits):
    port, nobody = free_port(), f"http://{LOOPBACK}:{free_port()}"
    arguments = [sys.executable, "-c", SERVE, str(port), nobody, json.dumps(limits)]
    command = Command("gateway", arguments, os.environ, directory / "gateway.log")
    async with (
        serving(command, lambda: answers(f"http://{LOOPBACK}:{port}/healthz")),
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as session,
    ):
        gateway = Gateway(port, session)
        try:
            yield gateway
        finally:
            gateway.hang_up()
    assert "Traceback" not in command.log.read_text()


@pytest.fixture(scope="module")
async def small_gateway(tmp_path_factory):
    async with run_gateway(tmp_path_factory.mktemp("gateway"), calls=4, connections=32) as gateway:
        yield gateway


@pytest.fixture
async def gateway(small_gateway):
    yield small_gateway
    small_gateway.hang_up()


async def test_stalled_calls_give_way_to_the_scheduler(gateway):
    stalled, before = [await gateway.stall() for _ in range(4)], gateway.process.memory_info().rss

    for oldest in range(24):
        stalled.append(await gateway.stall(promised=LARGE_BODY - 1, sent=3 * MIB))
        status, cause = await answer(stalled[oldest])
        assert (status, cause[:27]) == (408, "other calls needed the room")

    assert gateway.process.memory_info().rss - before < 40 * MIB
    assert await gateway.serves_the_scheduler()


async def test_idle_connections_give_way_to_new_ones(gateway):
    first = await gateway.connect(b"POST /schedu")
    for _ in range(40):
        await gateway.connect()

    with suppress(ConnectionResetError):
        assert await first.reader.read() == b""
    assert await gateway.serves_the_scheduler()


async def test_a_client_that_never_reads_its_answer_gives_way(gateway):
    node = {"metadata": {"name": "a1"}, "padding": "x" * 32 * MIB}
    body = json.dumps({"Pod": POD, "Nodes": {"items": [node]}}).encode()
    deaf = await gateway.connect(head(FILTER, len(body)) + body)
    assert b" 200 " in await deaf.reader.readline()

    stalled = [await gateway.stall() for _ in range(5)]
    await answer(stalled[0])

    with suppress(ConnectionResetError):
        assert len(await deaf.reader.read()) < len(body)
    assert await gateway.serves_the_scheduler()


async def test_when_every_call_is_being_worked_on_a_new_one_is_refused(gateway):
    body = json.dumps({"Pod": POD, "NodeNames": ["a1"]}).encode().ljust(LARGE_BODY)
    helper = helper_of(gateway.process)
    helper.suspend()
    try:
        calls = [asyncio.create_task(gateway.post(FILTER, body)) for _ in range(4)]

        async def is_full():
            has_all = large_bodies(gateway.process) == [LARGE_BODY] * 4
            return has_all and not await gateway.serves_the_scheduler()

        await wait_until(is_full, "the gateway to take in four bodies")
        assert await gateway.post(FILTER, {}) == (503, "too busy: 4 calls are in progress")
        assert await gateway.post("/prioritize", {}) == (200, '{"nodeScore":{}}')
        assert await gateway.post("/onSessionOpen", {}) == (200, "")
    finally:
        helper.resume()
    assert [status for status, _ in await asyncio.gather(*calls)] == [200] * 4


async def test_a_body_that_never_arrives_is_given_up(tmp_path):
    async with run_gateway(tmp_path, client_seconds=0.1) as gateway:
        assert await answer(await gateway.stall()) == (408, "the body did not arrive within 0.1s")
        assert await answer(await gateway.stall("/prioritize")) == (200, '{"nodeScore":{}}')


def nested(levels):
    return b'{"Pod": %s, "NodeNames": [], "x": %s}' % (
        json.dumps(POD).encode(),
        b"[" * levels + b"]" * levels,
    )


async def test_nesting_candidates_and_compression(gateway):
    assert (await gateway.post(FILTER, nested(500)))[0] == 200
    for levels in (100_000, LARGE_BODY):
        assert await gateway.post(FILTER, nested(levels)) == (400, "malformed request: nested too deeply")
    assert await gateway.post(FILTER, {"Pod": POD, "NodeNames": ["n"] * 50_001}) == (
        400,
        "malformed NodeNames: it has 50001 nodes, and the limit is 50000",
    )
    compressed = await gateway.post(FILTER, gzip.compress(nested(1)), headers={"Content-Encoding": "gzip"})
    assert compressed == (415, "send the body uncompressed")


async def test_the_gateway_stays_within_the_charts_memory_limit(tmp_path):
    values = YAML(typ="safe").load(FIXTURES.parents[1] / "k8s/values.yaml")
    cap, peak = amount("memory", values["gateway"]["resources"]["limits"]["memory"]), 0
    nodes = [{"metadata": {"name": f"node-{number}"}, "images": "x" * 12_000} for number in range(5000)]
    tiny_values = b'{"Pod": %s, "Nodes": {"items": [%s0]}}' % (json.dumps(POD).encode(), b"0," * 30 * MIB)

    async def follow_memory(process):
        nonlocal peak
        while True:
            peak = max(peak, memory(process))
            await asyncio.sleep(0.02)

    async with run_gateway(tmp_path) as gateway:
        # The kernel's cap does not cover the bodies, which are files in memory. The samples do.
        gateway.process.rlimit(resource.RLIMIT_DATA, (cap // 2, cap // 2))
        following = asyncio.create_task(follow_memory(gateway.process))
        stalled = [await gateway.stall(promised=LARGEST_BODY, sent=150 * MIB) for _ in range(7)]
        assert (await answer(stalled[0]))[0] == 408

        status, text = await gateway.post(FILTER, {"Pod": POD, "Nodes": {"items": nodes}})
        assert (status, json.loads(text)["Nodes"]["items"] == nodes) == (200, True)
        assert await gateway.post(FILTER, tiny_values) == (413, "decoding the body takes over 192 MiB")
        assert await answer(await gateway.stall(promised=LARGEST_BODY + 1)) == (
            413,
            "the body is over 256 MiB",
        )
        assert await gateway.serves_the_scheduler()
        following.cancel()
    assert 300 * MIB < peak < cap
    print(f"The peak was {peak // MIB} MiB")
