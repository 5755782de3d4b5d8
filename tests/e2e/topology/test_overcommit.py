"""The controller, the webhook and the filter together, under the real API server and scheduler."""

from functools import partial

import pytest

from moorage.features.topology import keys
from moorage.features.topology.overcommit.policy import TOO_LITTLE_CPU
from moorage_cli.sandbox.reports import announce_report
from moorage_cli.sandbox.webhook import run_webhook
from tests.e2e.builders import pod
from tests.e2e.deploy.accounts import NAMESPACE, token_of
from tests.e2e.topology.steps import (
    add_machines,
    expect_cpus,
    kubelet_status,
    replicas,
    shown_cpus,
    warning_about,
)
from tests.unit.deploy.chart import render
from tests.unit.topology.builders import config, fixed, flexible, katalyst, pod_spec, report


@pytest.fixture(scope="module", autouse=True)
async def _webhook(sandbox):
    """With the rights that the chart gives it, and no others."""
    server, chart = (
        sandbox.api_server,
        await render({"webhook": {"enabled": True}}, f"--namespace={NAMESPACE}"),
    )
    for kind in ("ServiceAccount", "ClusterRole", "ClusterRoleBinding"):
        await sandbox.client.create(chart[kind, "moorage-webhook"])
    kubeconfig = server.directory / "webhook.kubeconfig"
    server.write_kubeconfig(kubeconfig, server.port, await token_of(sandbox.client, "webhook"))
    async with run_webhook(server, sandbox.client, kubeconfig):
        yield
    assert "forbidden" not in (server.directory / "webhook.log").read_text()


async def set_ratio(site, ratio):
    await site.patch("NodeOvercommitConfig", "dense", {"spec": {"resourceOvercommitRatio": {"cpu": ratio}}})


async def metadata(site, node):
    found = (await site.get("Node", node))["metadata"]
    return found["labels"] | found.get("annotations", {})


async def expect_key(site, node, key, expected):
    async def value():
        return (await metadata(site, node)).get(key)

    await site.eventually(value, expected)


async def test_ratio_doubles_a_node_once_however_often_its_status_is_written(site):
    (node,) = await add_machines(site, cpu=8, pool="dense", a=1)
    (outsider,) = await add_machines(site, cpu=8, b=1)

    await site.create(config("dense", cpu=2))

    await expect_cpus(site, node, 16)
    for write in (
        {},
        kubelet_status(8),
        {"status": {"allocatable": {"pods": "99"}}},
        {},
        kubelet_status(8),
        {},
    ):
        written = (await site.patch("Node", f"{node}/status", write))["status"]
        assert (written["allocatable"]["cpu"], written["capacity"]["cpu"]) == ("16", "16")
    assert (await metadata(site, node))[keys.ORIGINAL.format("allocatable", "cpu")] == "8"
    assert not any("katalyst" in key or "moorage" in key for key in await metadata(site, outsider))

    async def matched():
        return (await site.get("NodeOvercommitConfig", "dense")).get("status")

    await site.eventually(matched, {"matchedNodeList": [node]})

    await set_ratio(site, "3")
    await expect_cpus(site, node, 24)
    await announce_report(site.client, report(name=node, policy="None", cpu_overcommit_ratio="1.50"))
    await expect_cpus(site, node, 12)
    await site.patch("Node", f"{node}/status", kubelet_status(10))
    await expect_cpus(site, node, 15)
    await site.client.delete("NodeOvercommitConfig", "dense")
    await expect_cpus(site, node, 10)


@pytest.mark.parametrize("watch_delay", [0, 0.1], ids=["prompt watch", "watch 100 ms late"])
async def test_burst_never_pins_more_cpus_than_exist(sandbox, site, watch_delay):
    nodes = await add_machines(site, cpu=8, pool="dense", a=1, b=1, c=1)
    await site.create(config("dense", cpu=2))
    for node in nodes:
        await announce_report(site.client, report(name=node, policy="None", overcommit_cpu_manager="static"))
        await expect_cpus(site, node, 16)
    sandbox.watch_proxy.delay = watch_delay

    await site.create(replicas(16, fixed(2)))

    rejected = await site.rejected_pods(4)
    await site.expect(a=4, b=4, c=4, Pending=4)
    assert all(TOO_LITTLE_CPU in message for message in rejected.values())
    assert site.history.removed == set()

    await site.patch(
        "CustomNodeResource", nodes[0], {"metadata": {"annotations": katalyst(guaranteed_cpus=8)}}
    )
    await expect_cpus(site, nodes[0], 8)


async def test_node_that_leaves_its_pool_drains_before_it_shrinks(site):
    (node,) = await add_machines(site, cpu=8, pool="dense", a=1)
    await site.create(config("dense", cpu=2), replicas(7, flexible(cpu=2)))
    await site.expect(a=7)

    await site.patch("Node", node, {"metadata": {"labels": {keys.POOL: None}}})

    await expect_cpus(site, node, 14)
    await site.patch("Node", f"{node}/status", kubelet_status(8))
    assert await shown_cpus(site, node) == "14"
    await site.create(pod("intruder", app="other", **pod_spec(flexible(cpu=1), nodeName=node)))
    await site.patch("Node", f"{node}/status", kubelet_status(8))
    assert await shown_cpus(site, node) == "14"
    await site.client.delete("Pod", "intruder", site.namespace)

    await site.client.delete("Pod", site.history.active("web")[0]["metadata"]["name"], site.namespace)
    await expect_cpus(site, node, 12)
    await site.rejected_pods(1)
    await site.expect(a=6, Pending=1)

    await site.scale(2)
    await expect_cpus(site, node, 8)
    await expect_key(site, node, keys.MANAGED, None)
    assert not any("katalyst" in key or "moorage" in key for key in await metadata(site, node))


async def test_bad_ratio_counts_as_1_for_its_pool_alone_and_says_why(site):
    (node,) = await add_machines(site, cpu=8, pool="mistyped", a=1)
    (other,) = await add_machines(site, cpu=8, pool="dense", b=1)

    await site.create(config("mistyped", cpu="NaN"), config("dense", cpu=2))

    cause = "spec.resourceOvercommitRatio.cpu: 'NaN' is not a number, such as 1.5"
    assert await warning_about(site, "mistyped") == cause
    await expect_key(site, node, keys.OVERCOMMIT_ERROR, f"NodeOvercommitConfig mistyped: {cause}")
    await site.eventually(partial(shown_cpus, site, other), "16")
    assert await shown_cpus(site, node) == "8"


async def test_status_of_a_node_that_katalysts_webhook_inflated_is_not_written(site):
    (node,) = await add_machines(site, cpu=16, a=1)
    originals = katalyst(original_allocatable_cpu=8, original_capacity_cpu=8)
    await site.create(config("dense", cpu=3))

    await site.patch("Node", node, {"metadata": {"labels": {keys.POOL: "dense"}, "annotations": originals}})

    await expect_key(site, node, keys.TARGET.format("allocatable", "cpu"), "24")
    assert await shown_cpus(site, node) == "16"
    await site.patch("Node", f"{node}/status", {})
    assert await shown_cpus(site, node) == "24"


async def test_waiting_pods_cannot_rush_a_node_that_moorage_has_not_seen_grow(sandbox, site):
    (node,) = await add_machines(site, cpu=8, pool="dense", a=1)
    await announce_report(site.client, report(name=node, policy="None", overcommit_cpu_manager="static"))
    await site.create(replicas(6, fixed(2)))
    await site.rejected_pods(2)
    sandbox.watch_proxy.delay = 2  # Longer than the scheduler's first backoff.

    await site.create(config("dense", cpu=2))

    async def outcome():
        return [TOO_LITTLE_CPU in message for message in site.reasons()]

    await site.eventually(outcome, [True])
    await site.expect(a=4, Pending=2)
