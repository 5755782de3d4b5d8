"""The webhook's answers, over TLS, with an API server that is down."""

import base64
import json
import ssl
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import pytest
import trustme

from moorage.features.topology import keys
from moorage_cli.ports import free_port
from moorage_cli.waiting import wait_until
from tests.e2e.commands import Launched, launch
from tests.unit.topology.builders import amounts, katalyst

KUBELET = "system:node:n"
REAL = ("48", "192Gi", "44", "186Gi")
ORIGINALS = katalyst(
    original_capacity_cpu=48,
    original_capacity_memory="192Gi",
    original_allocatable_cpu=44,
    original_allocatable_memory="186Gi",
)


def issue(directory):
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_pem.write_to_path(directory / "tls.key")
    certificate.cert_chain_pems[0].write_to_path(directory / "tls.crt")
    return ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())


@dataclass
class Webhook:
    url: str
    directory: Path
    trust: ssl.SSLContext
    process: Launched

    async def post(self, body):
        async with (
            aiohttp.ClientSession() as session,
            session.post(self.url, data=body, ssl=self.trust) as response,
        ):
            return response.status, await response.text()

    async def review(self, new, old=None, operation="UPDATE", subresource="status", user="admin"):
        request = {
            "uid": "u",
            "operation": operation,
            "resource": {"resource": "nodes"},
            "subResource": subresource,
            "userInfo": {"username": user},
        }
        _, text = await self.post(json.dumps({"request": request | {"object": new, "oldObject": old or new}}))
        answer = json.loads(text)["response"]
        assert (answer["uid"], answer["allowed"]) == ("u", True)
        return answer

    async def write(self, new, old=None, user="admin"):
        """The node as the API server would store it."""
        stored = json.loads(json.dumps(new))
        for step in json.loads(
            base64.b64decode((await self.review(new, old, user=user)).get("patch", "W10="))
        ):
            *parents, last = step["path"].split("/")[1:]
            target = stored
            for parent in parents:
                target = target[parent]
            target[last] = step["value"]
        return stored


@pytest.fixture(scope="module")
async def webhook(tmp_path_factory):
    directory = tmp_path_factory.mktemp("webhook")
    trust, port = issue(directory), free_port()
    kubeconfig = {
        "current-context": "down",
        "contexts": [{"name": "down", "context": {"cluster": "down"}}],
        "clusters": [{"name": "down", "cluster": {"server": f"https://127.0.0.1:{free_port()}"}}],
    }
    (directory / "kubeconfig").write_text(json.dumps(kubeconfig))
    flags = f"--port={port}", "--tls-cert-file=tls.crt", "--tls-key-file=tls.key", "--kubeconfig=kubeconfig"
    async with launch(directory, "webhook", *flags) as process:
        await process.printed("listening")
        yield Webhook(f"https://127.0.0.1:{port}/mutate/nodes", directory, trust, process)


def status(sizes):
    return {
        "capacity": amounts(cpu=sizes[0], memory=sizes[1]),
        "allocatable": amounts(cpu=sizes[2], memory=sizes[3]),
    }


def node(sizes=REAL, *, pooled=True, **annotations):
    labels = {keys.POOL: "pool1"} if pooled else {}
    metadata = {"name": "n", "labels": labels} | (
        {"annotations": katalyst(**annotations)} if annotations else {}
    )
    return {"metadata": metadata, "status": status(sizes)}


BOTH = {"cpu_overcommit_ratio": 2, "memory_overcommit_ratio": 1.2}
TARGETS = {
    "overcommit_capacity_cpu": 80,
    "overcommit_capacity_memory": "384Gi",
    "overcommit_allocatable_cpu": 80,
    "overcommit_allocatable_memory": "372Gi",
}
DOUBLED = ("96", "192Gi", "88", "186Gi")
PUBLISHED = {
    "ratios 2 and 1.2": (BOTH, ("96", "247390116249", "88", "239659175116")),
    "CPU ratio only": ({"cpu_overcommit_ratio": 2}, DOUBLED),
    "no annotations": ({}, REAL),
    "unrelated ones": ({"qos_level": "shared_cores"}, REAL),
    "the controller's figures": (BOTH | TARGETS, ("80", "384Gi", "80", "372Gi")),
    "not without a ratio": (TARGETS, REAL),
    "nor only one of them": ({"cpu_overcommit_ratio": 2, "overcommit_capacity_cpu": 80}, DOUBLED),
    "nor absurd ones": ({"cpu_overcommit_ratio": 2} | TARGETS | {"overcommit_capacity_cpu": "1P"}, DOUBLED),
    "a realtime ratio": ({"cpu_overcommit_ratio": 3, "realtime_cpu_overcommit_ratio": 2}, DOUBLED),
}


@pytest.mark.parametrize(("annotations", "expected"), PUBLISHED.values(), ids=PUBLISHED.keys())
async def test_what_is_published(webhook, annotations, expected):
    stored = await webhook.write(node(**annotations))

    assert stored["status"] == status(expected)
    assert stored["metadata"]["annotations"].items() >= (ORIGINALS | katalyst(**annotations)).items()
    assert "patch" not in await webhook.review(stored)


async def test_only_status_updates_of_opted_in_nodes_are_touched(webhook):
    assert "patch" not in await webhook.review(node(**BOTH), operation="CREATE", subresource="")
    assert "patch" not in await webhook.review(node(**BOTH), subresource="")
    assert "patch" not in await webhook.review(node(pooled=False))


async def test_kubelets_values_are_real_and_everyone_elses_are_not(webhook):
    stored = await webhook.write(node(cpu_overcommit_ratio=2))

    assert await webhook.write(stored | {"status": status(REAL)}, stored) == stored
    assert await webhook.write(node(DOUBLED, cpu_overcommit_ratio=2), stored) == stored
    grown = await webhook.write(stored | {"status": status(("64", "192Gi", "60", "186Gi"))}, stored)
    assert grown["status"] == status(("128", "192Gi", "120", "186Gi"))


@pytest.mark.parametrize("before", [None, 1.5], ids=["first write", "changed ratio"])
async def test_second_call_within_one_write_changes_nothing(webhook, before):
    old = await webhook.write(node(cpu_overcommit_ratio=before)) if before else node()
    once = await webhook.write(node(cpu_overcommit_ratio=2), old, KUBELET)

    assert once["status"] == status(DOUBLED)
    assert await webhook.write(once, old, KUBELET) == once


async def test_managed_node_that_lost_its_annotations_waits_for_its_kubelet(webhook):
    stripped = node(DOUBLED, cpu_overcommit_ratio=2)
    stripped["metadata"]["labels"][keys.MANAGED] = "true"

    assert await webhook.write(stripped) == stripped
    restored = await webhook.write(stripped | {"status": status(REAL)}, stripped, KUBELET)
    assert restored["status"] == status(DOUBLED)
    assert restored["metadata"]["annotations"].items() >= ORIGINALS.items()


async def test_machine_that_grows_by_exactly_its_ratio_is_noticed_by_its_other_figures(webhook):
    stored = await webhook.write(node(cpu_overcommit_ratio=2))
    assert await webhook.write(stored, stored, KUBELET) == stored

    grown = await webhook.write(stored | {"status": status(("96", "384Gi", "88", "378Gi"))}, stored, KUBELET)

    assert grown["status"] == status(("192", "384Gi", "176", "378Gi"))


async def test_node_that_katalysts_webhook_inflated_is_not_inflated_again(webhook):
    inherited = node(DOUBLED, cpu_overcommit_ratio=2)
    inherited["metadata"]["annotations"] |= ORIGINALS

    assert (await webhook.write(inherited))["status"] == status(DOUBLED)


async def test_allocatable_stays_while_the_nodes_pods_cannot_be_listed(webhook):
    stored = await webhook.write(node(cpu_overcommit_ratio=2))

    assert (await webhook.write(node(cpu_overcommit_ratio=1), stored))["status"]["allocatable"]["cpu"] == "88"


@pytest.mark.parametrize("ratio", ["two", "-2", "NaN", "1e9"])
async def test_bad_ratio_leaves_that_resource_alone_and_says_why(webhook, ratio):
    made = node(cpu_overcommit_ratio=ratio, memory_overcommit_ratio=2)

    assert (await webhook.write(made))["status"] == status(("48", "384Gi", "44", "372Gi"))
    assert f"cpu_overcommit_ratio: {ratio!r} is not" in (await webhook.review(made))["warnings"][0]


async def test_unreadable_node_is_allowed_and_an_unreadable_review_is_not(webhook):
    answer = await webhook.review(node(("lots", "1", "1", "1"), **BOTH))

    assert "patch" not in answer
    assert "'lots' is not a quantity" in answer["warnings"][0]
    assert await webhook.post("{}") == (
        400,
        "not an AdmissionReview: Object missing required field `request`",
    )


@pytest.mark.parametrize("name", ["", "n,metadata.namespace=other", "n\x1b[2J"])
async def test_a_name_that_no_node_can_have_goes_into_no_query(webhook, name):
    stored, lowered = await webhook.write(node(cpu_overcommit_ratio=2)), node(cpu_overcommit_ratio=1)
    lowered["metadata"]["name"] = name

    answer = await webhook.review(lowered, stored)

    assert "patch" not in answer
    assert f"{name!r} cannot be the name of a node" in answer["warnings"][0]


async def test_certificate_is_replaced_without_a_restart(webhook):
    async def is_trusted():
        try:
            return await webhook.review(node())
        except aiohttp.ClientConnectorCertificateError:
            return None

    (webhook.directory / "tls.key").write_text("half written")
    await webhook.process.printed("keeping the last good certificate")
    assert await is_trusted()

    webhook.trust = issue(webhook.directory)
    await wait_until(is_trusted, "the new certificate")
