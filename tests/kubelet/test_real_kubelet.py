"""One node's life: reported, overcommitted, pinned to the last CPU, and restarted."""

import os
from contextlib import AsyncExitStack
from functools import partial

import pytest

from moorage.features.topology import keys
from moorage_cli.ports import free_port
from moorage_cli.sandbox.api_server import run_api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.control_loops import run_scheduler
from moorage_cli.sandbox.run import install_crds
from moorage_cli.sandbox.webhook import run_webhook
from moorage_cli.scheduler_config import SchedulerSettings
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import run_stack
from moorage_cli.waiting import wait_until
from tests.e2e.builders import pod
from tests.e2e.commands import launch
from tests.e2e.site import open_site
from tests.e2e.topology.agent import AGENT_RULES, Agent, grant
from tests.e2e.topology.steps import expect_cpus, shown_cpus
from tests.kubelet.isolate import CGROUP_VARIABLE
from tests.kubelet.node import NODE, run_containerd, run_kubelet
from tests.unit.topology.builders import config, fixed, flexible, pod_spec

pytestmark = pytest.mark.skipif(CGROUP_VARIABLE not in os.environ, reason="run it with `make test-kubelet`")

CONFIGZ = {"apiGroups": [""], "resources": ["nodes/configz"], "verbs": ["get"]}


@pytest.fixture
async def cluster(tmp_path):
    """The sandbox, less its stand-in for kubelets."""
    print(f"The logs of every component are in {tmp_path}")
    async with AsyncExitStack() as cleanup:
        start = cleanup.enter_async_context
        server = await start(run_api_server(tmp_path))
        client = await start(connect(server))
        await install_crds(client)
        moorage = await start(run_stack(StackSettings(kubeconfig=server.kubeconfig, log_directory=tmp_path)))
        await start(run_scheduler(server, moorage.gateway_url, SchedulerSettings(ignorable=False)))
        await start(run_webhook(server, client))
        await start(run_containerd(tmp_path))
        await moorage.wait_ready(120)
        yield server, await start(open_site(client, "real"))


def real_pod(name, container, **spec):
    container = container | {"imagePullPolicy": "Never"}
    return pod(
        name,
        app=name.partition("-")[0],
        **pod_spec(container, hostNetwork=True, terminationGracePeriodSeconds=1, **spec),
    )


async def phases(site):
    pods = await site.client.list("Pod", site.namespace)
    return sorted(each["status"].get("reason") or each["status"]["phase"] for each in pods)


async def expect_phases(site, *expected):
    await site.eventually(partial(phases, site), sorted(expected), timeout=90)


async def test_agent_webhook_and_filter_agree_with_the_kubelet(cluster, tmp_path):
    server, site = cluster
    await grant(site, server, tmp_path, [*AGENT_RULES, CONFIGZ])
    agent = Agent(site, NODE, free_port())
    flags = (
        f"--node-name={NODE}",
        "--kubeconfig=agent.kubeconfig",
        "--enable-report-topology-policy",
        f"--port={agent.port}",
    )

    # Every path is the default. With so slow a poll, only checkpoints can bring the reports in time.
    async with launch(tmp_path, "agent", *flags, "--poll-interval=10m"), run_kubelet(server):
        await check_first_report(site, agent)
        await check_overcommit(site)
        consumer = await check_pinning(site, agent)

    flags += (
        "--kubelet-url=https://127.0.0.1:10250",
        "--kubelet-token-file=agent.token",
        "--kubelet-insecure-tls",
    )
    async with launch(tmp_path, "agent", *flags, "--poll-interval=500ms"):
        await agent.complains_of("UNAVAILABLE")
        assert await agent.consumers() == [consumer]
        async with run_kubelet(server):
            await wait_until(agent.is_current, "a report after the kubelet's restart")
            assert (await agent.report())["status"]["topologyPolicy"] == "SingleNUMANodeContainerLevel"
            assert await agent.consumers() == [consumer]

            await site.client.delete("Pod", consumer.split("/")[1], site.namespace)
            await expect_phases(site, "Running", "TopologyAffinityError")


async def check_first_report(site, agent):
    await wait_until(agent.is_current, "the first report")
    assert (await agent.report())["status"]["topologyPolicy"] == "SingleNUMANodeContainerLevel"
    resources = [zone["resources"] for zone in await agent.zones()]
    assert sum(int(each["capacity"]["cpu"]) for each in resources) == os.cpu_count()
    assert sum(int(each["allocatable"]["cpu"]) for each in resources) == 1
    assert await agent.annotation(keys.MANAGER.format("cpu")) == "static"
    assert await agent.annotation(keys.MANAGER.format("memory")) == "Static"


async def check_overcommit(site):
    """The kubelet admits a pod that is larger than the machine, and its writes do not compound the ratio."""
    await site.patch("Node", NODE, {"metadata": {"labels": {keys.POOL: "dense"}}})
    await site.create(config("dense", cpu=2))
    await expect_cpus(site, NODE, 2)
    await site.create(real_pod("shared", flexible(cpu="1500m")))
    await expect_phases(site, "Running")
    assert await shown_cpus(site, NODE) == "2"
    await site.client.delete("Pod", "shared", site.namespace)
    await expect_phases(site)


async def check_pinning(site, agent):
    """Of two pods for the one CPU, one waits. One that goes around the scheduler shows what it was spared."""
    await site.create(*(real_pod(f"pinned-{number}", fixed(1, "64Mi")) for number in range(2)))
    await expect_phases(site, "Running", "Pending")
    (running,) = (each["metadata"] for each in site.history.active("pinned") if "nodeName" in each["spec"])
    consumer = f"{site.namespace}/{running['name']}/{running['uid']}"
    await site.eventually(agent.consumers, [consumer])
    held = [each["requests"] for zone in await agent.zones() for each in zone.get("allocations", ())]
    assert held == [{"cpu": "1", "memory": "64Mi"}]
    await expect_cpus(site, NODE, 1)

    await site.create(real_pod("forced", fixed(1, "32Mi"), nodeName=NODE))
    await expect_phases(site, "Running", "Pending", "TopologyAffinityError")
    return consumer
