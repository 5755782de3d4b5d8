"""The agent in a pod on a real kubelet, with the chart's arguments, mounts and restrictions."""

import os
import sys
from pathlib import Path

import psutil
import pytest

from moorage.features.topology import keys
from moorage_cli.sandbox.api_server import run_api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.run import install_crds
from moorage_cli.waiting import wait_until
from tests.e2e.builders import manifest, pod
from tests.e2e.commands import CHECKOUT, MOORAGE
from tests.e2e.site import open_site
from tests.e2e.topology.agent import AGENT_RULES, Agent, grant
from tests.kubelet.isolate import CGROUP_VARIABLE
from tests.kubelet.node import IMAGE, NODE, ROOT, run_containerd, run_kubelet
from tests.kubelet.test_real_kubelet import real_pod
from tests.unit.deploy.chart import render
from tests.unit.topology.builders import fixed

pytestmark = [
    pytest.mark.skipif(CGROUP_VARIABLE not in os.environ, reason="run it with `make test-kubelet`"),
    pytest.mark.timeout(400),
]

PYTHON = {Path("/usr"), *Path("/").glob("lib*"), Path(sys.base_prefix), CHECKOUT}


async def agent_pod(kubeconfig, certificate):
    """The node has no image of Moorage and no pod network, so the pod borrows this machine's Python."""
    chart = (await render({"agent": {"enabled": True}})).pods()["moorage-agent"]
    (container,) = chart["containers"]
    for number, path in enumerate(sorted(map(str, {*PYTHON, kubeconfig, certificate}))):
        chart["volumes"].append({"name": f"borrowed-{number}", "hostPath": {"path": path}})
        container["volumeMounts"].append({"name": f"borrowed-{number}", "mountPath": path, "readOnly": True})
    container |= {"image": IMAGE, "imagePullPolicy": "Never", "command": [str(MOORAGE)], "resources": {}}
    container["args"].append(f"--kubeconfig={kubeconfig}")
    spec = {part: chart[part] for part in ("containers", "volumes", "securityContext")}
    return pod("agent", app="agent", nodeName=NODE, hostNetwork=True, **spec)


def files_in_reach():
    """What the agent's container has under the kubelet's directory."""
    (agent,) = (each for each in psutil.process_iter() if each.cmdline()[1:3] == [str(MOORAGE), "agent"])
    seen = Path(f"/proc/{agent.pid}/root{ROOT}")
    return {str(Path(top, name).relative_to(seen)) for top, _, names in os.walk(seen) for name in names}


async def test_agent_follows_the_kubelet_and_sees_no_secret_or_key(tmp_path):
    print(f"The logs of every component are in {tmp_path}")
    async with run_api_server(tmp_path) as server, connect(server) as client, run_containerd(tmp_path):
        await install_crds(client)
        async with open_site(client, "pod") as site:
            await grant(site, server, tmp_path, AGENT_RULES)
            agent = Agent(site, NODE, 8726)

            async def policy():
                return await agent.is_current() and (await agent.report())["status"]["topologyPolicy"]

            async with run_kubelet(server):
                await site.create(await agent_pod(tmp_path / "agent.kubeconfig", server.certificate))
                await site.eventually(policy, "SingleNUMANodeContainerLevel", timeout=120)
                assert await agent.annotation(keys.MANAGER.format("cpu")) == "static"
                assert await agent.annotation(keys.MANAGER.format("memory")) == "Static"
                consumer = await run_pinned_pod_with_a_secret(site)
                await site.eventually(agent.consumers, [consumer])

                assert list(ROOT.glob("pods/*/volumes/*secret/*/password"))
                assert list(ROOT.glob("pki/*.key"))
                assert files_in_reach() == {"config.yaml", "pod-resources/kubelet.sock"}

            await agent.complains_of("UNAVAILABLE")
            async with run_kubelet(server, topologyManagerScope="pod"):
                await site.eventually(policy, "SingleNUMANodePodLevel", timeout=120)
                assert await agent.consumers() == [consumer]

                await client.delete("Pod", "pinned", site.namespace)
                await site.eventually(agent.consumers, [])


async def run_pinned_pod_with_a_secret(site):
    await site.create(manifest("v1", "Secret", "tenant", stringData={"password": "hunter2"}))
    container = fixed(1, "64Mi") | {"volumeMounts": [{"name": "secret", "mountPath": "/secret"}]}
    volumes = [{"name": "secret", "secret": {"secretName": "tenant"}}]
    await site.create(real_pod("pinned", container, nodeName=NODE, volumes=volumes))

    async def running_pod():
        found = await site.get("Pod", "pinned")
        return found["status"]["phase"] == "Running" and found

    return f"{site.namespace}/pinned/{(await wait_until(running_pod, 'the pod to run'))['metadata']['uid']}"
