"""The installer's checks around a real kube-scheduler. `make test-installer` adds a real kubelet."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial
from urllib.parse import urlsplit

import pytest

from moorage_cli.binaries import find_program
from moorage_cli.errors import CommandError
from moorage_cli.installer import health
from moorage_cli.installer.gateway import Gateway
from moorage_cli.installer.node import Node
from moorage_cli.installer.run import Run
from moorage_cli.ports import free_port
from moorage_cli.processes import Command, running
from moorage_cli.waiting import wait_until
from tests.e2e.builders import deployment, group, spread_policy
from tests.unit.deploy.control_plane import ControlPlane, edit, kubeadm_manifest

CHECKED = Run(dry_run=False, wait=True, timeout=60)
CONFIG = """\
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {{kubeconfig: {}}}
profiles: [{{schedulerName: static}}]
"""


@asynccontextmanager
async def restarting_on_change(node):
    """All that a kubelet does for a static pod, where paths are the same inside and out."""

    async def has_changed(content):
        return node.manifest.read_bytes() != content

    async def run():
        while True:
            content, arguments = node.manifest.read_bytes(), node.command()[1:]
            program = await find_program("kube-scheduler")
            async with running(Command("scheduler", [program, *arguments], {}, node.log)):
                await wait_until(partial(has_changed, content), "a change", timeout=600)

    task = asyncio.create_task(run())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


@pytest.fixture
def node(sandbox, tmp_path, monkeypatch):
    monkeypatch.setattr(health, "STEADY_SECONDS", 0.3)
    directory, port, kubeconfig = tmp_path / "kubernetes", str(free_port()), sandbox.api_server.kubeconfig
    config = directory / "own.yaml"
    flags = [f"--secure-port={port}", "--leader-elect=false", f"--config={config}"]
    text = kubeadm_manifest(flags=flags, mounts={config: config})
    text = text.replace("10259", port).replace("/etc/kubernetes/scheduler.conf", str(kubeconfig))
    node = ControlPlane(directory, text, {config: CONFIG.format(kubeconfig)})
    node.config, node.log = config, tmp_path / "scheduler.log"
    return node


async def test_pods_go_through_moorage_once_the_installer_returns(sandbox, site, node):
    await site.add_nodes(a=1, b=1)
    await site.add_policy(spread_policy(group("a", 7), group("b", 1)))

    async with restarting_on_change(node):
        await node.install(Gateway(sandbox.moorage.gateway_url), run=CHECKED, ignorable=False)
        await site.create(deployment(8, schedulerName="static"))
        await site.expect(a=7, b=1)


async def test_a_scheduler_that_does_not_come_back_is_rolled_back(sandbox, node):
    edit(node.manifest, f"    - --config={node.config}\n", "")
    url, original = Node(node.directory).manifest().health_url, node.tree()

    async with restarting_on_change(node):
        assert not await health.wait_until_healthy(url, 60)
        # Told a false version, the installer writes a flag that this scheduler exits on.
        with pytest.raises(CommandError, match=r"nothing listens.*rolled back"):
            await node.install(Gateway(sandbox.moorage.gateway_url), run=Run(False, True, 2), version="1.18")

        assert "unknown flag: --policy-config-file" in node.log.read_text()
        assert node.tree() == original
        assert not await health.wait_until_healthy(url, 60)


async def test_health_of_the_old_process_does_not_count(sandbox, node):
    url, original = Node(node.directory).manifest().health_url, node.tree()
    command = Command("scheduler", [await find_program("kube-scheduler"), *node.command()[1:]], {}, node.log)

    async with running(command):
        assert not await health.wait_until_healthy(url, 60)
        with pytest.raises(CommandError, match=r"has not restarted it.*rolled back"):
            await node.install(Gateway(sandbox.moorage.gateway_url), run=Run(False, True, 1))

    assert node.tree() == original


async def test_if_the_old_scheduler_was_down_an_install_is_undone_and_an_uninstall_stays(sandbox, node):
    node.manifest.write_text(node.manifest.read_text().replace("scheme: HTTPS", "scheme: HTTP"))
    port, original = urlsplit(Node(node.directory).manifest().health_url).port, node.tree()
    gateway, impatient = Gateway(sandbox.moorage.gateway_url), Run(False, True, 0)

    async def pass_the_first_check_and_die(reader, writer):
        scheduler.close()
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n")
        writer.close()

    scheduler = await asyncio.start_server(pass_the_first_check_and_die, "127.0.0.1", port)
    with pytest.raises(CommandError, match="rolled back, but THE SCHEDULER IS DOWN"):
        await node.install(gateway, run=impatient)
    assert node.tree() == original

    await node.install(gateway)
    with pytest.raises(CommandError, match="the change stays"):
        await node.uninstall(impatient)
    assert [file.read_bytes() for file in (node.manifest, node.config)] == [
        original[node.manifest],
        original[node.config],
    ]
