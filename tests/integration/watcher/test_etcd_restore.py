"""The watcher after a real `etcdctl snapshot restore`, which takes the cluster's versions back."""

import asyncio
import ssl
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

import pytest

from moorage.framework.watching import reflector
from moorage.framework.watching.outbox import Outbox
from moorage.kube.api import Api
from moorage.store.client import NULL
from moorage_cli.binaries import find_program
from moorage_cli.errors import WaitTimeoutError
from moorage_cli.ports import LOOPBACK, free_port
from moorage_cli.processes import serving
from moorage_cli.sandbox.api_server import answers, component, prepare_api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.waiting import wait_until
from moorage_watcher.api_source import ApiSource
from tests.chaos.rig.balancer import Balancer
from tests.e2e.builders import manifest


def with_flags(command, **flags):
    kept = [
        each for each in command.arguments if str(each).partition("=")[0][2:].replace("-", "_") not in flags
    ]
    return replace(command, arguments=[*kept, *(f"--{k.replace('_', '-')}={v}" for k, v in flags.items())])


@asynccontextmanager
async def restored_copy(server, command):
    """Snapshot the server's etcd, and run a second API server on the restored snapshot."""
    directory, etcdctl = server.directory, (await find_program("etcd")).with_name("etcdctl")
    ca, certificate, key = (directory / name for name in ("etcd-ca.crt", "etcd.crt", "etcd.key"))
    (source,) = (
        each.partition("=")[2] for each in command.arguments[1:] if each.startswith("--etcd-servers=")
    )
    tls = f"--cacert={ca}", f"--cert={certificate}", f"--key={key}"
    for arguments in (
        [f"--endpoints={source}", *tls, "snapshot", "save", "snapshot.db"],
        ["snapshot", "restore", "snapshot.db", "--data-dir=restored"],
    ):
        await asyncio.to_thread(subprocess.run, [etcdctl, *arguments], cwd=directory, env={}, check=True)
    url = f"https://{LOOPBACK}:{free_port()}"
    flags = {
        "data-dir": directory / "restored",
        "listen-client-urls": url,
        "advertise-client-urls": url,
        "listen-peer-urls": f"http://{LOOPBACK}:{free_port()}",
        "cert-file": certificate,
        "key-file": key,
        "unsafe-no-fsync": "true",
    }
    trust = ssl.create_default_context(cafile=ca)
    copy = replace(server, port=free_port(), directory=directory / "copy")
    copy.directory.mkdir()
    copy.certificate.symlink_to(server.certificate)
    copy.write_kubeconfig(copy.kubeconfig, copy.port)
    async with (
        serving(await component("etcd", directory, flags), partial(answers, f"{url}/health", trust)),
        serving(with_flags(command, etcd_servers=url, secure_port=copy.port), copy.is_ready),
    ):
        yield copy


@pytest.fixture(scope="module")
async def servers(tmp_path_factory):
    """An API server, and another on a snapshot of its etcd. Only the node `kept` is in the snapshot."""
    async with AsyncExitStack() as cleanup:
        start = cleanup.enter_async_context
        original, command = await start(prepare_api_server(tmp_path_factory.mktemp("restore")))
        await start(serving(command, original.is_ready))
        async with connect(original) as client:
            await client.create(manifest("v1", "Node", "kept"))
        yield original, await start(restored_copy(original, command))


async def version(server):
    async with connect(server) as client:
        return int((await client.request("GET", "/api/v1/nodes"))["metadata"]["resourceVersion"])


async def write_past(server, goal):
    async with connect(server) as client:
        while (now := await version(server)) <= goal:
            await client.create_all(manifest("v1", "ConfigMap", f"c-{now}-{each}") for each in range(20))


class Watched:
    """The watcher's source, behind an address that can move from one API server to the other."""

    def __init__(self, api, address):
        self.source, self.outbox, self.address, self.keys = ApiSource(api), Outbox(), address, set()

    async def shows(self, *keys):
        async def is_equal():
            for kind, key, value in self.outbox.take(1000):
                if kind != "namespaces":  # Every API server has some.
                    (self.keys.discard if value == NULL else self.keys.add)(f"{kind}/{key}")
            return self.source.current_at() and not self.source.problem() and self.keys == set(keys)

        with suppress(WaitTimeoutError):
            await wait_until(is_equal, "the watcher", timeout=30)
        assert (self.keys, self.source.problem()) == (set(keys), "")


@pytest.fixture
async def watched(servers, tmp_path):
    address = Balancer()
    address.endpoints = {servers[0].port}
    servers[0].write_kubeconfig(tmp_path / "kubeconfig", address.port)
    async with Api(str(tmp_path / "kubeconfig")) as api:
        watched = Watched(api, address)
        task = asyncio.create_task(watched.source.run(watched.outbox))
        yield watched
        task.cancel()
        await asyncio.wait([task])
    for server in servers:
        async with connect(server) as client:
            await client.delete_all("Node", labels="temporary")
            await client.delete_all("StorageClass")


async def create(server, kind, name):
    made = manifest("v1" if kind == "Node" else "storage.k8s.io/v1", kind, name, provisioner="example.com/a")
    made["metadata"]["labels"] = {"temporary": ""}
    async with connect(server) as client:
        await client.create(made)


async def test_a_version_that_went_back_has_every_kind_listed_again(servers, watched, monkeypatch):
    """The copy has passed the storage classes' version, so only the nodes' watch can tell."""
    monkeypatch.setattr(reflector, "MAX_RESUMED_OUTAGE_SECONDS", 3600)
    monkeypatch.setattr(reflector, "WATCH_SECONDS", (300, 300))  # No bookmark moves a version.
    original, restored = servers
    await create(original, "StorageClass", "lost")
    async with watched.address.serving():
        await watched.shows("nodes/kept", "storageclasses/lost")
        await write_past(restored, await version(original))
        await write_past(original, await version(restored) + 100)
        await create(original, "Node", "lost")
        await watched.shows("nodes/kept", "nodes/lost", "storageclasses/lost")

    watched.address.endpoints = {restored.port}
    async with watched.address.serving():
        await watched.shows("nodes/kept")
        await create(restored, "Node", "new")
        await watched.shows("nodes/kept", "nodes/new")


async def test_a_restore_is_not_missed_if_new_writes_passed_our_version_in_the_outage(
    servers, watched, monkeypatch
):
    monkeypatch.setattr(reflector, "MAX_RESUMED_OUTAGE_SECONDS", 0)
    original, restored = servers
    await write_past(original, await version(restored))
    await create(original, "Node", "lost")
    async with watched.address.serving():
        await watched.shows("nodes/kept", "nodes/lost")

    await write_past(restored, await version(original))
    watched.address.endpoints = {restored.port}
    async with watched.address.serving():
        await watched.shows("nodes/kept")
