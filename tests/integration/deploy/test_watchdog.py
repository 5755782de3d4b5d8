"""The watchdog of a control-plane node, on a copy of its files and a real API server."""

import json
import uuid
from base64 import b64encode
from datetime import timedelta

import pytest

from moorage.kube.api import ApiError
from moorage.service.issuing import Authority
from moorage_cli.installer import static_pod
from moorage_cli.installer.gateway import Gateway
from moorage_cli.installer.relay import RelayPod
from moorage_cli.installer.watchdog import MISSES, NodeWatchdog
from moorage_cli.installer.watchdog_pod import Watchdog
from moorage_cli.installer.wiring import Wiring
from moorage_cli.sandbox.client import connect
from moorage_cli.scheduler_config import SchedulerSettings
from tests.e2e.builders import manifest
from tests.unit.deploy.control_plane import IMAGE, UNCHECKED, ControlPlane, edit, kubeadm_manifest, prefixes

RELAYED = "https://127.0.0.1:8716/scheduler"


def credentials():
    authority = Authority.create("test")
    pair = authority.issue("scheduler", client=True)
    return {"ca.crt": authority.certificate, "tls.crt": pair.certificate, "tls.key": pair.key}


class Node(ControlPlane):
    def __init__(self, directory, server, client, namespace):
        self.stock = kubeadm_manifest().replace("/etc/kubernetes", str(directory))
        super().__init__(directory, self.stock, {"scheduler.conf": server.kubeconfig.read_text()})
        self.client, self.namespace = client, namespace
        self.watchdog = NodeWatchdog(directory, UNCHECKED)

    async def add_gateway(self):
        made = await self.client.create(
            manifest("v1", "Service", "gateway", spec={"ports": [{"port": 1}]}), self.namespace
        )
        return f"https://{made['spec']['clusterIP']}:8713"

    async def wire(self):
        files = credentials()
        data = {name: b64encode(content).decode() for name, content in files.items()}
        marker = manifest("v1", "Service", "wanted", spec={"clusterIP": "None"})
        await self.client.create_all([marker, manifest("v1", "Secret", "client", data=data)], self.namespace)
        for name, content in files.items():
            (self.directory.parent / name).write_bytes(content)
        gateway = Gateway(
            await self.add_gateway(), *(self.directory.parent / name for name in files), "gateway"
        )
        watchdog = Watchdog(IMAGE, "wanted", "gateway", "client")
        wiring = Wiring(gateway, SchedulerSettings(weight=3), RelayPod(IMAGE), watchdog=watchdog)
        await static_pod.install(self.directory, None, wiring, UNCHECKED, pin_address=False)

    async def check(self):
        await self.watchdog.check_cluster()
        await self.watchdog.check_manifest()


@pytest.fixture
async def node(api_server, tmp_path, monkeypatch):
    monkeypatch.setenv("MOORAGE_NAMESPACE", namespace := f"watchdog-{uuid.uuid4()}")
    async with connect(api_server) as client:
        await client.create(manifest("v1", "Namespace", namespace))
        node = Node(tmp_path / "kubernetes", api_server, client, namespace)
        node.original = node.tree()
        await node.wire()
        async with node.watchdog:
            yield node


async def test_without_a_cause_it_changes_nothing_and_keeps_a_persons_edit(node):
    edit(node.relay, "memory: 64Mi", "memory: 1Gi")
    edited = node.tree()

    await node.check()

    assert node.tree() == edited


async def test_a_manifest_that_kubeadm_wrote_anew_is_wired_again_and_can_still_be_restored(node):
    wired, relay, upgraded = (
        node.manifest.read_text(),
        node.relay.read_bytes(),
        node.stock.replace("v1.34.3", "v1.35.0"),
    )

    node.manifest.write_text(node.stock)
    await node.check()
    # kubeadm waits for a pod that differs from the last one, even at the same version.
    assert node.manifest.read_text() not in (wired, node.stock)

    node.manifest.write_text(upgraded)
    await node.check()
    assert f"--config={node.config}" in node.command()
    assert (prefixes(node.config), node.relay.read_bytes()) == ([RELAYED], relay)
    assert "weight: 3" in node.config.read_text()

    await node.uninstall()
    await node.check()
    assert node.tree() == node.original | {node.manifest: upgraded.encode()}


async def test_it_takes_everything_out_once_the_release_has_been_gone_for_a_while(node):
    installed = node.tree()
    await node.client.delete("Service", "wanted", node.namespace)

    for _ in range(MISSES - 1):
        await node.check()
    assert node.tree() == installed

    await node.check()
    assert node.tree() == node.original


async def test_an_api_server_that_refuses_it_is_no_sign_that_the_release_is_gone(node):
    kubeconfig = json.loads((node.directory / "scheduler.conf").read_text())
    kubeconfig["users"][0]["user"]["token"] = "expired"
    (node.directory / "scheduler.conf").write_text(json.dumps(kubeconfig))
    installed = node.tree()

    for _ in range(MISSES):
        with pytest.raises(ApiError, match="401"):
            await node.check()

    assert node.tree() == installed


async def test_the_relay_follows_the_gateways_address_and_certificate_and_the_scheduler_stays(node):
    scheduler, renewed = node.manifest.read_bytes(), credentials()
    await node.client.delete("Service", "gateway", node.namespace)
    url = await node.add_gateway()
    data = {name: b64encode(content).decode() for name, content in renewed.items()}
    await node.client.patch("Secret", "client", {"data": data}, node.namespace)

    await node.check()

    assert f"--upstream-url={url}" in node.relay_arguments()
    assert (node.directory / "moorage/relay/upstream.key").read_bytes() == renewed["tls.key"]
    assert node.manifest.read_bytes() == scheduler


async def test_the_nodes_own_certificates_are_renewed_when_they_are_due(node):
    authority = node.directory / "moorage/relay/ca.crt"
    authority.write_bytes(due := Authority.create("old", timedelta(0)).certificate)

    await node.check()

    assert due != authority.read_bytes() == (node.config.parent / "relay-ca.crt").read_bytes()
