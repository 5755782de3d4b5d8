"""Helm runs the installer's Jobs on a real kubelet, which restarts a real kube-scheduler's static pod."""

import base64
import json
import os
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from moorage.kube.manifests import read_manifests
from moorage_cli.binaries import find_program
from moorage_cli.installer.health import read_health, wait_until_healthy
from moorage_cli.ports import free_port
from moorage_cli.sandbox.api_server import run_api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.control_loops import run_controller_manager
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import run_stack
from tests.deploy.docker import run_engine
from tests.deploy.images import with_programs
from tests.deploy.secured import secured_gateway
from tests.e2e.builders import deployment, group, spread_policy
from tests.e2e.site import open_site
from tests.kubelet import node as kubelet
from tests.kubelet.isolate import CGROUP_VARIABLE
from tests.unit.deploy.chart import CHART, HelmError, helm
from tests.unit.deploy.control_plane import ControlPlane, kubeadm_manifest

pytestmark = [
    pytest.mark.skipif(CGROUP_VARIABLE not in os.environ, reason="run it with `make test-installer`"),
    pytest.mark.timeout(1200),
]

DIRECTORY = Path("/var/lib/kubernetes")  # /etc is not the namespace's own.
HEALTH = "https://127.0.0.1:10259/readyz"


async def load_images(engine):
    scheduler = with_programs(engine.directory / "scheduler", await find_program("kube-scheduler"))
    await engine.add_image("kube-scheduler:v1.34.3", scheduler)
    async with engine.able_to_build():
        await engine.shell("docker build --build-arg PYTHON_IMAGE=local-python --tag moorage:test .")
    load = "ctr --namespace=k8s.io images import --snapshotter=native -"
    await engine.shell(f"docker save kube-scheduler:v1.34.3 moorage:test | {load}")


def control_plane(server):
    kubeconfig = json.loads(server.kubeconfig.read_text())
    authority = base64.b64encode(server.certificate.read_bytes()).decode()
    kubeconfig["clusters"][0]["cluster"] = {"server": server.url, "certificate-authority-data": authority}
    manifest = kubeadm_manifest().replace("/etc/kubernetes", str(DIRECTORY))
    return ControlPlane(DIRECTORY, manifest, {"scheduler.conf": json.dumps(kubeconfig)})


async def gateway_files(client, directory):
    data = (await client.get("Secret", "moorage-gateway-tls", "kube-system"))["data"]
    for name, value in data.items():
        (directory / name).write_bytes(base64.b64decode(value))
    return [directory / name for name in ("ca.crt", "tls.crt", "tls.key")]


def installer_logs():
    return "".join(file.read_text() for file in Path("/var/log/pods").glob("*/installer/*.log"))


async def test_a_forced_rollback_an_install_and_an_uninstall(tmp_path, monkeypatch):
    print(f"The logs of every component are in {tmp_path}")
    settings = kubelet.kubelet_config() | {"staticPodPath": str(DIRECTORY / "manifests")}
    monkeypatch.setattr(kubelet, "kubelet_config", lambda: settings)
    port = free_port()
    values = {
        "image": {"tag": "test", "pullPolicy": "Never"},
        # The node has no pod network, so the services run as processes beside it.
        "pods": {"schedulerName": "nobody"},
        "gateway": {"url": f"https://127.0.0.1:{port}", "tls": {"enabled": True}},
    }

    async def upgrade(**static_pod):
        wanted = values | {"staticPod": {"kubernetesDir": str(DIRECTORY), **static_pod}}
        await helm(
            "upgrade", "--install", "moorage", CHART, "--namespace=kube-system", values=wanted, server=server
        )

    async with AsyncExitStack() as cleanup:
        start = cleanup.enter_async_context
        cleanup.callback(lambda: print(installer_logs()))
        await load_images(await start(run_engine(tmp_path)))
        server = await start(run_api_server(tmp_path))
        client = await start(connect(server))
        await start(run_controller_manager(server))
        await upgrade()
        # A site removes its NodeGroups afterwards, and the chart does not install that kind.
        await client.create_all(read_manifests(CHART / "upstream-crds/nodegroups.group.kubeedge.io.yaml"))
        stack = await start(run_stack(StackSettings(kubeconfig=server.kubeconfig, log_directory=tmp_path)))
        await start(secured_gateway(stack, tmp_path, port, *await gateway_files(client, tmp_path)))
        node = control_plane(server)
        original = node.tree()
        await start(kubelet.run_kubelet(server))
        assert not await wait_until_healthy(HEALTH, 120)
        role = {"metadata": {"labels": {"node-role.kubernetes.io/control-plane": "true"}}}
        await client.patch("Node", kubelet.NODE, role)

        # Told a false version, the installer writes a flag that this scheduler exits on.
        with pytest.raises(HelmError):
            await upgrade(enabled=True, kubernetesVersion="1.18", timeout="30s")
        assert "nothing listens" in installer_logs()
        assert "rolled back, and the scheduler is healthy again" in installer_logs()
        assert node.tree() == original
        assert not (await read_health(HEALTH)).problem

        await upgrade(enabled=True)
        site = await start(open_site(client, "placed"))
        await site.add_nodes(a=1, b=1)
        await site.add_policy(spread_policy(group("a", 7), group("b", 1)))
        await site.create(deployment(8))
        await site.expect(a=7, b=1)

        installed, process = node.tree(), await read_health(HEALTH)
        await upgrade(enabled=True)
        assert (node.tree(), await read_health(HEALTH)) == (installed, process)

        await helm("uninstall", "moorage", "--namespace=kube-system", server=server)
        assert node.tree() == original
        restarted = await read_health(HEALTH)
        assert not restarted.problem
        assert restarted.certificate != process.certificate
