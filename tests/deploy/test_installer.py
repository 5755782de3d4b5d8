"""Helm runs the installer's Jobs on a real kubelet, which restarts a real kube-scheduler's static pod."""

import base64
import json
import os
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from moorage.features.registry import crd_files
from moorage.kube.manifests import read_manifests
from moorage_cli.binaries import find_program
from moorage_cli.installer.health import read_health, wait_until_healthy
from moorage_cli.ports import free_port
from moorage_cli.sandbox.api_server import run_api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.control_loops import run_controller_manager
from moorage_cli.scheduler_config import RELAY_PORT
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import run_stack
from tests.deploy.docker import run_engine
from tests.deploy.images import with_programs
from tests.deploy.secured import secured_gateway
from tests.e2e.builders import GROUP, deployment, group, manifest, pod, replicated, spread_policy
from tests.e2e.deploy.accounts import run_secrets_job
from tests.e2e.site import open_site
from tests.kubelet import node as kubelet
from tests.kubelet.isolate import CGROUP_VARIABLE
from tests.unit.deploy.chart import CHART, HelmError, helm
from tests.unit.deploy.control_plane import ControlPlane, edit, kubeadm_manifest

pytestmark = [
    pytest.mark.skipif(CGROUP_VARIABLE not in os.environ, reason="run it with `make test-installer`"),
    pytest.mark.timeout(1200),
]

DIRECTORY = Path("/var/lib/kubernetes")  # /etc is not the namespace's own.
NAMESPACE = "ours"
HEALTH = "https://127.0.0.1:10259/readyz"


async def load_images(engine):
    scheduler = with_programs(engine.directory / "scheduler", await find_program("kube-scheduler"))
    await engine.add_image("kube-scheduler:v1.34.3", scheduler)
    async with engine.able_to_build():
        await engine.shell("docker build --build-arg PYTHON_IMAGE=local-python --tag moorage:test .")
    load = "ctr --namespace=k8s.io images import -"
    await engine.shell(f"docker save kube-scheduler:v1.34.3 moorage:test | {load}")


def control_plane(server):
    kubeconfig = json.loads(server.kubeconfig.read_text())
    authority = base64.b64encode(server.certificate.read_bytes()).decode()
    kubeconfig["clusters"][0]["cluster"] = {"server": server.url, "certificate-authority-data": authority}
    text = kubeadm_manifest().replace("/etc/kubernetes", str(DIRECTORY))
    return ControlPlane(DIRECTORY, text, {"scheduler.conf": json.dumps(kubeconfig)})


async def gateway_files(client, directory):
    data = (await client.get("Secret", "moorage-gateway-tls", NAMESPACE))["data"]
    for name, value in data.items():
        (directory / name).write_bytes(base64.b64decode(value))
    return [directory / name for name in ("ca.crt", "tls.crt", "tls.key")]


def installer_logs():
    return "".join(file.read_text() for file in Path("/var/log/pods").glob("*/installer/*.log"))


async def expect_repair_pods_to_be_bound(site, name):
    on_a = {"nodeSelector": {GROUP: "a"}}
    daemons = replicated("DaemonSet", 0, app=name, pod_spec=on_a)
    del daemons["spec"]["replicas"]
    await site.create(daemons)
    await site.client.create(pod(name, **on_a), NAMESPACE)

    async def is_bound():
        return "nodeName" in (await site.client.get("Pod", name, NAMESPACE))["spec"]

    await site.expect(name, a=1)
    await site.eventually(is_bound, True)


async def replace_relay(node):
    url = f"https://127.0.0.1:{RELAY_PORT}/healthz"
    old = await read_health(url)
    edit(node.relay, "memory: 64Mi", "memory: 65Mi")
    assert not await wait_until_healthy(url, 120, replacing=old)


async def test_rollbacks_an_install_an_outage_and_an_uninstall(tmp_path, monkeypatch):
    print(f"The logs of every component are in {tmp_path}")
    settings = kubelet.kubelet_config() | {"staticPodPath": str(DIRECTORY / "manifests")}
    monkeypatch.setattr(kubelet, "kubelet_config", lambda: settings)
    port = free_port()
    values = {
        "image": {"tag": "test", "pullPolicy": "Never"},
        # The node has no pod network, so the services run as processes beside it.
        "pods": {"schedulerName": "nobody"},
        "gateway": {"url": f"https://127.0.0.1:{port}"},
    }

    async def upgrade(**static_pod):
        wanted = values | {"staticPod": {"kubernetesDir": str(DIRECTORY), **static_pod}}
        await helm(
            "upgrade", "--install", "moorage", CHART, f"--namespace={NAMESPACE}", values=wanted, server=server
        )

    async with AsyncExitStack() as cleanup:
        start = cleanup.enter_async_context
        cleanup.callback(lambda: print(installer_logs()))
        await load_images(await start(run_engine(tmp_path)))
        server = await start(run_api_server(tmp_path))
        client = await start(connect(server))
        await start(run_controller_manager(server))
        await client.create(manifest("v1", "Namespace", NAMESPACE))
        await upgrade()
        await run_secrets_job(server, client, NAMESPACE)
        # A site removes its NodeGroups afterwards, and the chart does not install that kind.
        await client.create_all(
            read_manifests(next(each for each in crd_files(upstream=True) if "nodegroups" in each.name))
        )
        services = await start(AsyncExitStack())
        stack = await services.enter_async_context(
            run_stack(StackSettings(kubeconfig=server.kubeconfig, log_directory=tmp_path))
        )
        files = await gateway_files(client, tmp_path)
        await services.enter_async_context(secured_gateway(stack, tmp_path, port, *files))
        node = control_plane(server)
        original = node.tree()
        await start(kubelet.run_kubelet(server))
        assert not await wait_until_healthy(HEALTH, 120)
        role = {"metadata": {"labels": {"node-role.kubernetes.io/control-plane": "true"}}}
        await client.patch("Node", kubelet.NODE, role)

        # The API server's port is taken, so this relay exits.
        process = await read_health(HEALTH)
        with pytest.raises(HelmError):
            await upgrade(enabled=True, relayPort=server.port, timeout="15s")
        assert "the new relay was not healthy" in installer_logs()
        assert (node.tree(), await read_health(HEALTH)) == (original, process)

        # Told a false version, the installer writes a flag that this scheduler exits on.
        with pytest.raises(HelmError):
            await upgrade(enabled=True, kubernetesVersion="1.18", timeout="60s")
        assert "nothing listens" in installer_logs()
        assert "rolled back, and the scheduler is healthy again" in installer_logs()
        assert node.tree() == original
        assert not (await read_health(HEALTH)).problem

        await upgrade(enabled=True)
        site = await start(open_site(client, "placed"))
        await site.add_nodes(a=1, b=1)
        await site.add_policy(spread_policy(group("a", 7, max=7), group("b", 1, max=1)))
        await site.create(deployment(8))
        await site.expect(a=7, b=1)

        installed, process = node.tree(), await read_health(HEALTH)
        await upgrade(enabled=True)
        assert (node.tree(), await read_health(HEALTH)) == (installed, process)

        # A new setting restarts the relay alone.
        values["config"] = {"exemptNamespaces": ["monitoring"]}
        await upgrade(enabled=True)
        assert node.relay.read_bytes() != installed[node.relay]
        assert await read_health(HEALTH) == process

        await services.aclose()
        await site.scale(9)
        await site.rejected_pods(1)
        await expect_repair_pods_to_be_bound(site, "first")

        # As after a reboot: the relay starts with no gateway to tell it which pods the policies concern.
        await replace_relay(node)
        await site.scale(10)
        await site.rejected_pods(2)
        await expect_repair_pods_to_be_bound(site, "second")
        await site.expect(a=7, b=1, Pending=2)

        await helm("uninstall", "moorage", f"--namespace={NAMESPACE}", server=server)
        assert node.tree() == original
        restarted = await read_health(HEALTH)
        assert not restarted.problem
        assert restarted.certificate != process.certificate
