"""What we parse ourselves means to us what it means to kubectl, the API server and the scheduler."""

import asyncio
import json
import math
import random
import subprocess
from decimal import Decimal, localcontext

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from moorage.cluster.quantity import LARGEST, amount
from moorage.features.registry import reduce_manifest
from moorage.kube.api import ApiError
from moorage.kube.manifests import read_manifests
from moorage_cli.binaries import find_program
from moorage_cli.ports import LOOPBACK, free_port
from moorage_cli.processes import serving
from moorage_cli.sandbox.api_server import answers, component
from moorage_cli.sandbox.client import connect
from moorage_cli.waiting import wait_until
from tests.e2e.builders import manifest
from tests.fuzzing import SCALE

POWERS = {letter: Decimal(1000) ** power for power, letter in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)}
POWERS |= {f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)}


@pytest.fixture
async def client(api_server):
    async with connect(api_server) as client:
        yield client


SCALARS = """
yes No ON off y N yEs true TRUE tRue ~ null Null 010 0o10 08 0x1F 0b11 -0x1f 1_000 _1 +5 -0 0. 1e3 1E+3 1.0
1.50 .5 -.5 1e 1e-3 1_0.5 ._5 12:30 1:2:3.5 2026-01-02 2026-01-02T03:04:05Z 1.2.3 0x 1e999 = 500m 1Gi
'yes' "010" 9223372036854775807 1e19 .8_8 0b-1 é a#b
"""


async def test_yaml_reads_as_kubectl_reads_it(tmp_path):
    chance = random.Random(1)
    scalars = SCALARS.split()
    scalars += [
        "!!str 5",
        "!!int '5'",
        "! 5",
        "!!float 5",
        "|\n    5\n",
        "{<<: [{a: 1}, {a: 2, b: 2}], b: 3}",
    ]
    for _ in range(300 * SCALE):
        scalars.append(
            chance.choice("0011.+") + "".join(chance.choices("00178_.eExob+-", k=chance.randrange(5)))
        )
    file = tmp_path / "thing.yaml"
    file.write_text("apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\nvalues:\n")
    file.write_text(file.read_text() + "".join(f"- {each}\n" for each in scalars), "utf-8")
    command = [await find_program("kubectl"), "label", "--local", "-o", "json", "-f", file, "a=b"]

    printed = await asyncio.to_thread(subprocess.check_output, command, env={})

    # Go prints a large float as digits alone.
    read = json.loads(printed, parse_int=lambda text: int(text) if abs(int(text)) < 2**63 else float(text))
    theirs, ours = read["values"], read_manifests(file)[0]["values"]
    assert [
        (text, mine, its)
        for text, mine, its in zip(scalars, ours, theirs, strict=True)
        if (mine, isinstance(mine, bool)) != (its, isinstance(its, bool))
    ] == []


def written_quantities():
    chance = random.Random(1)
    suffixes = [*POWERS, "e0", "E3", "e+6", "e-3", "E-10", "e18", "e1002", "e-1002", "e003"]
    numbers = ["0", "1", "+7", "007", "1.", ".5", "0.1", "1.0005", "0.0000000001", "1023.9999", "9" * 19]
    yield from (number + suffix for number in numbers for suffix in suffixes)
    yield from (0, 2, 0.1, 1e-7, 1e21, 2**63 - 1, " 1Gi ", "1" * 70)
    yield from (
        "",
        "1K",
        "1ki",
        "1GB",
        "1mi",
        "1 Gi",
        "1e",
        "1e1.5",
        "1e3k",
        "1,5",
        "1_0",
        "0x10",
        "1.2.3",
        "++1",
    )
    for _ in range(100 * SCALE):
        digits = str(chance.randrange(10 ** chance.randrange(1, 22)))
        point = chance.randrange(len(digits) + 1)
        yield f"{digits[:point]}.{digits[point:]}{chance.choice([*suffixes, f'e{chance.randint(-25, 25)}'])}"
    for _ in range(50 * SCALE):
        yield chance.choice("0123456789") + "".join(chance.choices("019.+-eEimkKG", k=chance.randrange(4)))


def scheduler_amounts(canonical):
    """Of a quantity as the API server prints it: a whole number with a suffix or an exponent."""
    number = canonical.rstrip("numkKMGTPEi")
    with localcontext(prec=200):
        value = Decimal(number) * POWERS[canonical[len(number) :]]
        return min(LARGEST, math.ceil(value * 1000)), min(LARGEST, math.ceil(value))


async def test_quantities_are_the_api_servers(client):
    async def theirs(quantity):
        node = manifest("v1", "Node", "n1", status={"capacity": {"memory": quantity}})
        try:
            stored = await client.request("POST", "/api/v1/nodes", json=node, params={"dryRun": "All"})
        except ApiError as refusal:
            return {400: "refused"}[refusal.status]
        canonical = stored["status"]["capacity"]["memory"]
        assert ours(canonical) == scheduler_amounts(canonical)
        return scheduler_amounts(canonical)

    def ours(quantity):
        try:
            return amount("cpu", quantity), amount("memory", quantity)
        except ValueError:
            return "refused"

    quantities = list(written_quantities())
    found = []
    for start in range(0, len(quantities), 100):
        found += await asyncio.gather(*map(theirs, quantities[start : start + 100]))
    assert [
        (each, ours(each), its) for each, its in zip(quantities, found, strict=True) if ours(each) != its
    ] == []


OVERHEAD = {"cpu": "250m", "memory": "0.3Mi"}
AMOUNTS = {
    "cpu": ["100m", "0.001", 1, 1.5, "3"],
    "memory": ["0.1Gi", "1500m", "64Mi", "1e9", 123456],
    "example.com/gpu": [1, "2"],
    "hugepages-2Mi": ["2Mi", "8Mi"],
}


def random_pod(number):
    chance = random.Random(number)

    def container(name, **fields):
        asked = {key: chance.choice(each) for key, each in AMOUNTS.items() if chance.random() < 0.5}
        if "hugepages-2Mi" in asked:
            asked.setdefault("memory", "1Mi")
        requests = {key: each for key, each in asked.items() if chance.random() < 0.7}
        return {"name": name, "image": "app", "resources": {"limits": asked, "requests": requests}, **fields}

    spec = {
        "schedulerName": "nobody",
        "containers": [container(f"app-{index}") for index in range(chance.randint(1, 3))],
        "initContainers": [
            container(f"init-{index}", **chance.choice([{}, {"restartPolicy": "Always"}]))
            for index in range(chance.randrange(5))
        ],
    }
    if chance.random() < 0.4:
        spec |= {"runtimeClassName": "heavy", "overhead": OVERHEAD}
    if chance.random() < 0.5:
        requests = {key: each for key, each in (("cpu", 30), ("memory", "9.1Gi")) if chance.random() < 0.4}
        limits = {key: each for key, each in (("cpu", 40), ("memory", "20Gi")) if chance.random() < 0.6}
        if limits and chance.random() < 0.5:
            limits["hugepages-2Mi"] = "128Mi"
        spec["resources"] = {"requests": requests, "limits": limits}
    return manifest("v1", "Pod", f"pod-{number}", spec=spec)


async def scheduled_requests(url):
    """What the scheduler says that each pod requests, in our units."""
    async with aiohttp.ClientSession() as session, session.get(url, ssl=False) as response:
        families = text_string_to_metric_families(await response.text())
    requests = {}
    for sample in (each for family in families for each in family.samples):
        if sample.name == "kube_pod_resource_request" and sample.labels["namespace"] == "requests":
            resource = sample.labels["resource"]
            thousandths = round(Decimal(sample.value) * 1000)
            value = thousandths if resource == "cpu" else -(-thousandths // 1000)
            requests.setdefault(sample.labels["pod"], {})[resource] = value
    return requests


async def test_pod_requests_are_the_schedulers(api_server, client):
    await client.create(manifest("v1", "Namespace", "requests"))
    heavy = manifest("node.k8s.io/v1", "RuntimeClass", "heavy", handler="a", overhead={"podFixed": OVERHEAD})
    await client.create(heavy)
    written = [random_pod(number) for number in range(100 * SCALE)]
    port = free_port()
    flags = {"kubeconfig": api_server.kubeconfig, "bind-address": LOOPBACK, "secure-port": port}
    flags |= {"leader-elect": "false", "authorization-always-allow-paths": "/readyz,/metrics/resources"}
    scheduler = await component("kube-scheduler", api_server.directory, flags)
    try:
        stored = [await client.create(pod, "requests") for pod in written]
        async with serving(scheduler, lambda: answers(f"https://{LOOPBACK}:{port}/readyz")):
            url = f"https://{LOOPBACK}:{port}/metrics/resources"
            theirs = await wait_until(lambda: scheduled_requests(url), "the scheduler's figures")
    finally:
        await client.delete_all("Pod", "requests")

    for pods in (stored, written):
        ours = {pod["metadata"]["name"]: reduce_manifest(pod)[2].requests for pod in pods}
        assert {name: requests for name, requests in ours.items() if requests} == theirs
