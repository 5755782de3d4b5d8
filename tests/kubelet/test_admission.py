"""The filter's answer, from the agent's report, beside what a real kubelet does with the same pod.

The node has one CPU to pin. Pods go around the scheduler, so the kubelet's own check of the node's totals
may still fail one that its managers have let in.
"""

import json
import os
from contextlib import AsyncExitStack
from dataclasses import dataclass

import pytest

from moorage.features.registry import reduce_manifest
from moorage_cli.ports import free_port
from moorage_cli.sandbox.api_server import run_api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.run import install_crds
from moorage_cli.waiting import wait_until
from tests.e2e.builders import pod
from tests.e2e.commands import launch
from tests.e2e.site import Site, open_site
from tests.e2e.topology.agent import AGENT_RULES, Agent, grant
from tests.kubelet.device_plugin import DIRECTORY, DevicePlugin
from tests.kubelet.isolate import CGROUP_VARIABLE
from tests.kubelet.node import NODE, ROOT, run_containerd, run_kubelet
from tests.unit.topology.builders import GPU, Topology, fixed, flexible, pod_spec

pytestmark = [
    pytest.mark.skipif(CGROUP_VARIABLE not in os.environ, reason="run it with `make test-kubelet`"),
    pytest.mark.timeout(900),
]

AFFINITY, UNEXPECTED, SMT = "TopologyAffinityError", "UnexpectedAdmissionError", "SMTAlignmentError"
RUNS, PASSES_THE_MANAGERS = "Running", "OutOfcpu"

SHARED, PINNED = fixed("10m", "32Mi"), fixed(1, "32Mi")
ENDS = {"command": ["/busybox", "true"]}


def gpus(count):
    return {"resources": {"limits": {GPU: str(count)}}}


@dataclass
class RealNode:
    site: Site
    agent: Agent
    plugin: DevicePlugin
    sees_checkpoints: bool

    async def expect(self, outcome, name, *containers, init=(), **spec):
        """Asks the filter about the pod, gives it to the kubelet, and checks that both decide as expected."""
        local = [[each | {"imagePullPolicy": "Never"} for each in group] for group in (containers, init)]
        made = pod(
            name,
            **pod_spec(*local[0], init=local[1], hostNetwork=True, terminationGracePeriodSeconds=0, **spec),
        )
        pods = await self.site.client.list("Pod", self.site.namespace)
        running = [each | {"apiVersion": "v1", "kind": "Pod"} for each in pods]
        cluster = Topology(await self.site.get("Node", NODE), await self.agent.report(), *running)
        rejection = cluster.rejection(reduce_manifest(made)[2], NODE)

        made["spec"]["nodeName"] = NODE
        await self.site.create(made)

        async def decision():
            status = (await self.site.get("Pod", name))["status"]
            return status.get("reason") or (status["phase"] != "Pending" and status["phase"])

        assert await wait_until(decision, f"the kubelet's decision on {name}", timeout=120) == outcome, name
        assert (rejection is not None) == (outcome in (AFFINITY, UNEXPECTED, SMT)), f"{name}: {rejection}"
        if outcome != RUNS:
            await self.remove(name)

    async def expect_reported(self, **expected):
        async def allocations():
            held = (each for zone in await self.agent.zones() for each in zone.get("allocations", ()))
            return {each["consumer"].split("/")[1]: each["requests"] for each in held}

        await self.site.eventually(allocations, expected, timeout=60)

    async def expect_gpus(self, capacity, allocatable):
        async def counts():
            (zone,), node = await self.agent.zones(), await self.site.get("Node", NODE)
            return [
                (each["capacity"].get(GPU), each["allocatable"].get(GPU))
                for each in (zone["resources"], node["status"])
            ]

        await self.site.eventually(counts, [(str(capacity), str(allocatable))] * 2, timeout=60)

    async def remove(self, name):
        await self.site.client.delete("Pod", name, self.site.namespace)


async def init_container_keeps_its_cpu_but_not_its_memory(node, refusal):
    await node.expect(RUNS, "keeper", SHARED, init=[fixed(1, "64Mi") | ENDS])
    # Without the checkpoint nothing shows the CPU, and the filter works it out from the pod.
    await node.expect_reported(keeper={"memory": "32Mi"} | ({"cpu": "1"} if node.sees_checkpoints else {}))
    await node.expect(refusal, "after-keeper", PINNED)
    await node.expect(PASSES_THE_MANAGERS, "pod-level-beside", PINNED, **PINNED)
    await node.remove("keeper")
    await node.expect_reported()


async def pod_level_resources_pin_nothing(node):
    await node.expect(RUNS, "pod-level", PINNED, **PINNED)
    await node.expect(PASSES_THE_MANAGERS, "after-pod-level", PINNED)
    await node.expect_reported()
    await node.remove("pod-level")


async def memory_without_a_hint_fails_at_allocation(node):
    await node.expect(UNEXPECTED, "too-much-memory", fixed("10m", "64Ti"))


async def init_container_keeps_its_device_and_an_unhealthy_one_takes_no_room(node):
    await node.expect(RUNS, "holder", gpus(1))
    await node.expect_reported(holder={GPU: "1"})
    (entry,) = json.loads((DIRECTORY / "kubelet_internal_checkpoint").read_text())["Data"]["PodDeviceEntries"]
    node.plugin.make_unhealthy(entry["DeviceIDs"]["0"][0])
    await node.expect_gpus(3, 2)
    await node.expect_reported(holder={GPU: "0"})
    await node.expect(RUNS, "beside-unhealthy", gpus(2))
    await node.remove("beside-unhealthy")
    await node.remove("holder")
    await node.expect_reported()

    await node.expect(RUNS, "keeper", flexible(cpu="10m"), init=[gpus(1) | ENDS])
    await node.expect_reported(**({"keeper": {GPU: "1"}} if node.sees_checkpoints else {}))
    await node.expect(AFFINITY, "after-device-keeper", gpus(2))
    await node.expect(RUNS, "last-device", gpus(1))
    await node.remove("keeper")
    await node.remove("last-device")


async def under_single_numa_node(node):
    await init_container_keeps_its_cpu_but_not_its_memory(node, AFFINITY)
    await memory_without_a_hint_fails_at_allocation(node)
    await init_container_keeps_its_device_and_an_unhealthy_one_takes_no_room(node)


async def under_none(node):
    await init_container_keeps_its_cpu_but_not_its_memory(node, UNEXPECTED)
    await pod_level_resources_pin_nothing(node)
    await memory_without_a_hint_fails_at_allocation(node)


async def under_best_effort(node):
    await under_none(node)
    await node.expect(RUNS, "reuser", PINNED, init=[PINNED | ENDS])
    await node.remove("reuser")


async def under_full_pcpus_only(node):
    """The option's check of free cores leaves out the CPUs that an init container would pass on."""
    await node.expect(SMT, "reuser", PINNED, init=[PINNED | ENDS])
    await node.expect(RUNS, "whole-core", PINNED)
    await node.remove("whole-core")


FULL_CORES = {"topologyManagerPolicy": "restricted", "cpuManagerPolicyOptions": {"full-pcpus-only": "true"}}
KUBELETS = {
    "single-numa-node": ({}, True, under_single_numa_node),
    "single-numa-node without checkpoints": ({"topologyManagerScope": "pod"}, False, under_single_numa_node),
    "none without checkpoints": ({"topologyManagerPolicy": "none"}, False, under_none),
    "best-effort": ({"topologyManagerPolicy": "best-effort"}, True, under_best_effort),
    "full-pcpus-only": (FULL_CORES, True, under_full_pcpus_only),
}


async def test_filter_and_kubelet_decide_alike(tmp_path):
    print(f"The logs of every component are in {tmp_path}")
    async with run_api_server(tmp_path) as server, connect(server) as client, run_containerd(tmp_path):
        await install_crds(client)
        async with open_site(client, "admission") as site:
            await grant(site, server, tmp_path, AGENT_RULES)
            for name, (settings, sees_checkpoints, check) in KUBELETS.items():
                print(f"The kubelet: {name}")
                async with AsyncExitStack() as cleanup:
                    start = cleanup.enter_async_context
                    await start(run_kubelet(server, **settings))
                    plugin = await start(DevicePlugin("gpu-a", "gpu-b", "gpu-c").registered())
                    agent = Agent(site, NODE, free_port())
                    directories = f"{ROOT},{DIRECTORY}" if sees_checkpoints else tmp_path / "absent"
                    flags = (
                        f"--node-name={NODE}",
                        "--kubeconfig=agent.kubeconfig",
                        "--enable-report-topology-policy",
                        f"--kubelet-resource-plugin-path={directories}",
                        "--poll-interval=300ms",
                        f"--port={agent.port}",
                    )
                    await start(launch(tmp_path, "agent", *flags))
                    await wait_until(agent.is_current, "the first report", timeout=120)
                    node = RealNode(site, agent, plugin, sees_checkpoints)
                    await node.expect_gpus(3, 3)
                    await check(node)
                    await node.expect_reported()
                await client.delete("CustomNodeResource", NODE)
