"""Each format, under the real kube-scheduler and API server of a version that gets it."""

import json
import os
from contextlib import AsyncExitStack

import pytest
import trustme

from moorage_cli import binaries
from moorage_cli.installer.gateway import Gateway
from moorage_cli.ports import free_port
from moorage_cli.processes import Command, running
from moorage_cli.sandbox import api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.nodes import made_up_node
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import run_stack
from moorage_cli.waiting import wait_until
from tests.deploy.secured import secured_gateway
from tests.e2e.commands import CHECKOUT
from tests.unit.deploy.control_plane import ControlPlane, kubeadm_manifest

VERSIONS = os.environ.get("SCHEDULER_VERSIONS", "").split()
PODS = "/api/v1/namespaces/default/pods"

pytestmark = pytest.mark.skipif(not VERSIONS, reason="run it with `make test-schedulers`")


def use_api_server(monkeypatch, version):
    monkeypatch.setitem(binaries.PROGRAMS, "kube-apiserver", binaries.Package("kubernetes-server", version))
    component = api_server.component

    async def without_insecure_port(name, directory, flags):
        has_one = name == "kube-apiserver" and int(version.split(".")[1]) < 20
        return await component(name, directory, flags | ({"insecure-port": 0} if has_one else {}))

    monkeypatch.setattr(api_server, "component", without_insecure_port)


def control_plane(directory, version, server):
    no_insecure_port = ["--port=0"] if int(version.split(".")[1]) < 23 else []
    flags = [f"--secure-port={free_port()}", "--profiling=false", *no_insecure_port]
    text = kubeadm_manifest(f"{version}.0", flags=flags).replace("/etc/kubernetes", str(directory))
    return ControlPlane(directory, text, {"scheduler.conf": server.kubeconfig.read_text()})


@pytest.mark.parametrize("version", VERSIONS)
async def test_the_scheduler_takes_the_config_and_heeds_moorage(version, tmp_path, monkeypatch):
    print(f"The logs of every component are in {tmp_path}")
    use_api_server(monkeypatch, version)
    authority, ca, pair, port = trustme.CA(), tmp_path / "ca.pem", tmp_path / "pair.pem", free_port()
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(pair)
    # In the example cluster this pod belongs on a spot node. Left to itself, it would take the other.
    pod = json.loads((CHECKOUT / "examples/filter.json").read_text())["Pod"]
    disliked = {"taints": [{"key": "spot", "effect": "PreferNoSchedule"}]}
    nodes = made_up_node("on-demand-1", {}), made_up_node("spot-1", {}) | {"spec": disliked}

    async with AsyncExitStack() as cleanup:
        start = cleanup.enter_async_context
        stack = await start(
            run_stack(StackSettings(cluster=[CHECKOUT / "examples/cluster.yaml"], log_directory=tmp_path))
        )
        server = await start(api_server.run_api_server(tmp_path))
        client = await start(connect(server))
        await stack.wait_ready(120)
        await start(secured_gateway(stack, tmp_path, port, ca, pair, pair))
        node = control_plane(tmp_path / "kubernetes", version, server)
        await node.install(Gateway(f"https://localhost:{port}", ca, pair, pair), pin_address=True)
        for each in nodes:
            await client.request("POST", "/api/v1/nodes", json=each)
        await client.request("POST", PODS, json=pod)
        arguments = [await binaries.find_program("kube-scheduler", version), *node.command()[1:]]
        command = Command("scheduler", arguments, {}, tmp_path / "scheduler.log")
        scheduler = await start(running(command))

        async def chosen_node():
            assert scheduler.returncode is None, command.last_words()
            return (await client.request("GET", f"{PODS}/{pod['metadata']['name']}"))["spec"].get("nodeName")

        assert await wait_until(chosen_node, "the pod to be bound") == "spot-1"
