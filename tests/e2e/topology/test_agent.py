"""`moorage agent` between a gRPC socket and the real API server, with no more rights than it documents."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from moorage.features.topology import keys
from moorage_cli.ports import free_port
from moorage_cli.sandbox.reports import wait_until_applied
from moorage_cli.waiting import wait_until
from tests.admission_policy import MESSAGE, denying
from tests.e2e.builders import pod
from tests.e2e.commands import launch
from tests.e2e.topology.agent import AGENT_RULES, Agent, grant
from tests.e2e.topology.steps import add_machines, replicas
from tests.integration.topology.node import (
    GPU,
    Kubelet,
    captured,
    replies,
    short_directory,
    write_captured_sysfs,
    write_sysfs,
)
from tests.unit.topology.builders import fixed


@pytest.fixture
def kubelet():
    with short_directory() as root:
        yield Kubelet(root, captured("static-pods"))


@pytest.fixture
async def run_agent(sandbox, site, kubelet, tmp_path):
    await grant(site, sandbox.api_server, tmp_path, AGENT_RULES)
    (tmp_path / "config.yaml").write_text(
        "kind: KubeletConfiguration\ntopologyManagerPolicy: single-numa-node"
    )

    @asynccontextmanager
    async def run(node, *flags):
        agent = Agent(site, node, free_port())
        paths = (
            f"--pod-resources-server-endpoint={kubelet.root}/absent.sock,{kubelet.socket}",
            f"--kubelet-resource-plugin-path={kubelet.root},{kubelet.root}/absent",
            "--kubelet-config=config.yaml",
            "--kubeconfig=agent.kubeconfig",
            "--sysfs=.",
        )
        async with launch(
            tmp_path, "agent", *paths, *flags, f"--port={agent.port}", MOORAGE_NODE_NAME=node
        ) as process:
            await process.printed("listening")
            yield agent
        assert process.process.returncode == 0
        assert "Traceback" not in process.output

    return run


async def more_readings(kubelet, count=3):
    goal = kubelet.listings + count

    async def reached():
        return kubelet.listings >= goal

    await wait_until(reached, "more readings")


async def test_report_is_written_on_a_change_and_outlives_the_kubelet(site, kubelet, run_agent, tmp_path):
    (node,) = await add_machines(site, cpu=2, a=1)
    write_captured_sysfs(tmp_path)
    names = ("exclusive-kat-node", "burstable-kat-node", "finished-kat-node")
    made = await asyncio.gather(*(site.client.create(pod(name, nodeName=node)) for name in names))
    exclusive, burstable, _ = (
        f"default/{each['metadata']['name']}/{each['metadata']['uid']}" for each in made
    )
    flags = (
        "--poll-interval=200ms",
        "--enable-report-topology-policy",
        f"--resource-name-to-zone-type-map={GPU}=GPU",
    )

    try:
        async with run_agent(node, *flags, "--need-validation-resources", f"cpu,{GPU}") as agent:
            await agent.complains_of("no pod-resources socket")
            async with kubelet.serving():
                await wait_until(agent.is_current, "the first report")
                good = await agent.report()
                assert good["status"]["topologyPolicy"] == "SingleNUMANodeContainerLevel"
                assert await agent.consumers() == [burstable, exclusive]
                assert len((await agent.zones())[0]["children"]) == 4
                assert good["metadata"]["ownerReferences"][0]["name"] == node
                await more_readings(kubelet)
                assert await agent.report() == good

            await agent.complains_of("no pod-resources socket")
            kubelet.replies = captured("static-empty")
            async with kubelet.serving():
                await agent.complains_of("lists no pods although some are running")
                config = (tmp_path / "config.yaml").rename(tmp_path / "elsewhere.yaml")
                await agent.complains_of("cannot read the kubelet's config")
                kubelet.replies = captured("static-restarted")
                config.rename(tmp_path / "config.yaml")
                await agent.complains_of(f"no allocatable {GPU}")
                assert (await agent.report())["status"] == good["status"]
                assert (
                    await agent.annotation(keys.HEARTBEAT) == good["metadata"]["annotations"][keys.HEARTBEAT]
                )
                assert (await agent.readiness())[0] == 503

                await site.client.patch("Pod", "finished-kat-node/status", {"status": {"phase": "Succeeded"}})
                kubelet.replies = captured("legacy-finished")
                await site.eventually(agent.consumers, [burstable])
                await site.eventually(agent.readiness, (200, "ok\n"))
                assert await agent.is_current()
                assert await agent.annotation(keys.GUARANTEED_CPUS) == "0"
    finally:
        await site.client.request(
            "DELETE", "/api/v1/namespaces/default/pods", params={"fieldSelector": f"spec.nodeName={node}"}
        )


async def test_a_report_that_an_admission_policy_denies_is_a_problem(site, kubelet, run_agent, tmp_path):
    (node,) = await add_machines(site, cpu=2, a=1)
    write_captured_sysfs(tmp_path)
    kubelet.replies = captured("none-pods")
    is_report = f"request.resource.resource == 'customnoderesources' && request.name == '{node}'"

    async with run_agent(node, "--poll-interval=100ms", "--need-validation-resources=") as agent:

        async def is_denied(what):
            status, text = await agent.readiness()
            return status == 503 and what in text and MESSAGE in text

        await agent.complains_of("no pod-resources socket")
        async with denying(site.client, is_report):
            async with kubelet.serving():
                await wait_until(lambda: is_denied("cannot publish the report"), "the denial of the report")
                # While the kubelet answers, or the agent could find its old failure there and write nothing.
                await site.client.delete("CustomNodeResource", node)
            await wait_until(lambda: is_denied("cannot publish that"), "the denial of the failure")
        async with kubelet.serving():
            await wait_until(agent.is_current, "the report")


async def test_heartbeat_moves_and_restores_a_report_that_was_changed_or_deleted(
    site, kubelet, run_agent, tmp_path
):
    (node,) = await add_machines(site, cpu=2, a=1)
    write_captured_sysfs(tmp_path)
    kubelet.replies = captured("none-pods")
    flags = "--poll-interval=100ms", "--heartbeat-interval=500ms", "--enable-report-topology-policy=false"

    async with kubelet.serving(), run_agent(node, *flags, "--need-validation-resources=") as agent:
        await wait_until(agent.is_current, "the first report")
        first, zones = await agent.annotation(keys.HEARTBEAT), await agent.zones()
        assert (await agent.report())["status"]["topologyPolicy"] == "none"

        async def has_moved():
            return await agent.annotation(keys.HEARTBEAT) > first

        await wait_until(has_moved, "the next heartbeat")
        await site.patch(
            "CustomNodeResource", node, {"metadata": {"annotations": {"example.com/theirs": "kept"}}}
        )
        await site.patch("CustomNodeResource", f"{node}/status", {"status": {"topologyZone": []}})
        await site.eventually(agent.zones, zones)
        assert await agent.annotation("example.com/theirs") == "kept"
        await site.client.delete("CustomNodeResource", node)
        await site.eventually(agent.zones, zones)


async def test_checkpoint_brings_the_report_that_lets_a_waiting_pod_in(site, kubelet, run_agent, tmp_path):
    (node,) = await add_machines(site, cpu=16, a=1)
    write_sysfs(tmp_path, {0: (0, "0-7"), 1: (1, "8-15")})
    offered = {"cpus": range(16)}
    kubelet.replies = replies(offered)

    async with (
        kubelet.serving(),
        run_agent(node, "--poll-interval=1h", "--enable-report-topology-policy=true") as agent,
    ):
        await wait_until(agent.is_current, "the first report")
        await wait_until_applied(site.client, await agent.report())
        await site.create(replicas(2, fixed(4)))
        await site.expect(a=2)
        # The two may be in different zones, for all that Moorage knows.
        await site.create(replicas(1, fixed(8), app="large"))
        await site.rejected_pods(1, "large")

        first, second = (each["metadata"]["name"] for each in site.history.active("web"))
        kubelet.replies = replies(
            offered, {first: [{"cpus": range(4)}], second: [{"cpus": range(4, 8)}]}, site.namespace
        )
        kubelet.checkpoint()

        await site.expect("large", a=1)
