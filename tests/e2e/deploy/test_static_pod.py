"""The installer's checks around a real kube-scheduler. `make test-installer` adds a real kubelet."""

import asyncio
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from urllib.parse import urlsplit

import aiohttp
import pytest

from moorage_cli.binaries import find_program
from moorage_cli.errors import CommandError
from moorage_cli.installer import health, restarts
from moorage_cli.installer.files import read
from moorage_cli.installer.gateway import Gateway
from moorage_cli.installer.node import ControlPlaneNode
from moorage_cli.installer.relay import RelayPod
from moorage_cli.installer.run import Run
from moorage_cli.ports import free_port
from moorage_cli.processes import Command, running
from moorage_cli.waiting import wait_until
from tests.deploy.secured import gateway_of_chart, write_secret
from tests.e2e.builders import GROUP, deployment, group, spread_policy
from tests.e2e.commands import MOORAGE
from tests.unit.deploy.chart import render
from tests.unit.deploy.control_plane import IMAGE, ControlPlane, edit, kubeadm_manifest, load

CHECKED = Run(dry_run=False, wait=True, timeout=60)
CONFIG = """\
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {{kubeconfig: {}}}
profiles: [{{schedulerName: static}}]
"""


@asynccontextmanager
async def restarting_on_change(node):
    """All that a kubelet does for static pods, where paths are the same inside and out."""

    async def scheduler():
        return Command("scheduler", [await find_program("kube-scheduler"), *node.command()[1:]], {}, node.log)

    async def relay():
        (container,) = load(node.relay)["spec"]["containers"]
        program = MOORAGE if container["image"] == IMAGE else "false"
        variables = {each["name"]: each["value"] for each in container["env"]}
        return Command(
            "relay", [program, *node.relay_arguments()], variables, node.log.with_name("relay.log")
        )

    async def has_changed(manifest, content):
        return read(manifest) != content

    async def run(manifest, command):
        while True:
            content = read(manifest)
            async with running(await command()) if content else nullcontext():
                await wait_until(partial(has_changed, manifest, content), "a change", timeout=600)

    tasks = [asyncio.create_task(run(*each)) for each in ((node.manifest, scheduler), (node.relay, relay))]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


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


async def test_pods_go_through_the_relay_which_holds_only_limited_pods_without_a_gateway(
    sandbox, site, node, tmp_path
):
    await site.add_nodes(a=1, b=1)
    await site.add_policy(spread_policy(group("a", 7, max=7), group("b", 1, max=1)))
    chart, relay = (await render()).with_secrets(), RelayPod(IMAGE, free_port())
    files = write_secret(chart["Secret", "moorage-client-tls"], tmp_path / "client")
    credentials = [files / name for name in ("ca.crt", "tls.crt", "tls.key")]

    async with restarting_on_change(node):
        async with gateway_of_chart(chart, sandbox.moorage, tmp_path) as ports:
            gateway = Gateway(f"https://127.0.0.1:{ports[8713]}", *credentials, "moorage-gateway.ours.svc")
            await node.install(gateway, run=CHECKED, ignorable=False, relay=relay)
            await site.create(deployment(8, schedulerName="static"))
            await site.expect(a=7, b=1)
            async with aiohttp.ClientSession() as stranger:
                answer = await stranger.post(f"{relay.url}/scheduler/predicates", json={}, ssl=False)
                assert answer.status == 403

        await site.scale(9)
        await site.rejected_pods(1)
        await site.create(deployment(1, app="other", schedulerName="static", nodeSelector={GROUP: "b"}))
        await site.expect("other", b=1)
        await site.expect(a=7, b=1, Pending=1)


async def test_a_relay_that_does_not_come_up_is_rolled_back_before_the_scheduler_is_touched(sandbox, node):
    url, original = ControlPlaneNode(node.directory).manifest().health_url, node.tree()
    gateway, broken = Gateway(sandbox.moorage.gateway_url), RelayPod("absent", free_port())

    async with restarting_on_change(node):
        assert not await health.wait_until_healthy(url, 60)
        process = await health.read_health(url)
        with pytest.raises(CommandError, match=r"new relay was not healthy.*--image absent.*rolled back$"):
            await node.install(gateway, run=Run(False, True, 1), ignorable=False, relay=broken)

        assert (node.tree(), await health.read_health(url)) == (original, process)


async def test_a_scheduler_that_does_not_come_back_is_rolled_back_with_its_relay(sandbox, node, monkeypatch):
    edit(node.manifest, f"    - --config={node.config}\n", "")
    original, url = node.tree(), ControlPlaneNode(node.directory).manifest().health_url
    gateway, relay = Gateway(sandbox.moorage.gateway_url), RelayPod(IMAGE, free_port())

    async def impatient_with_the_new_scheduler(asked, timeout, replacing=None):
        return await health.wait_until_healthy(
            asked, 2 if asked == url and replacing else timeout, replacing=replacing
        )

    monkeypatch.setattr(restarts, "wait_until_healthy", impatient_with_the_new_scheduler)
    async with restarting_on_change(node):
        # Told a false version, the installer writes a flag that this scheduler exits on.
        with pytest.raises(CommandError, match="rolled back, and the scheduler is healthy again"):
            await node.install(gateway, run=CHECKED, ignorable=False, relay=relay, version="1.18")

    assert "unknown flag: --policy-config-file" in node.log.read_text()
    assert node.tree() == original


async def test_health_of_the_old_process_does_not_count(sandbox, node):
    url, original = ControlPlaneNode(node.directory).manifest().health_url, node.tree()
    command = Command("scheduler", [await find_program("kube-scheduler"), *node.command()[1:]], {}, node.log)

    async with running(command):
        assert not await health.wait_until_healthy(url, 60)
        with pytest.raises(CommandError, match=r"has not restarted it.*rolled back"):
            await node.install(Gateway(sandbox.moorage.gateway_url), run=Run(False, True, 1))

    assert node.tree() == original


async def test_if_the_old_scheduler_was_down_an_install_is_undone_and_an_uninstall_stays(sandbox, node):
    node.manifest.write_text(node.manifest.read_text().replace("scheme: HTTPS", "scheme: HTTP"))
    port, original = urlsplit(ControlPlaneNode(node.directory).manifest().health_url).port, node.tree()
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
