"""Listing and watching a real API server."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

import psutil
import pytest
from kubernetes_asyncio.config import incluster_config

from moorage.cluster.kind import Kind
from moorage.cluster.kinds import DEPLOYMENTS, NODES
from moorage.cluster.node import Node
from moorage.cluster.reading.pod import reduce_pod
from moorage.features.registry import RESOURCES
from moorage.framework.watching import reflector as reflector_module
from moorage.framework.watching.discovery import Discovery
from moorage.framework.watching.outbox import Outbox
from moorage.framework.watching.reflector import LISTINGS, Reflector
from moorage.kube.api import Api, ApiError
from moorage.kube.connect import find_kubeconfig
from moorage.store.client import NULL
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.delay_proxy import DelayProxy
from moorage_cli.waiting import wait_until
from moorage_watcher.api_source import ApiSource
from tests.e2e.builders import manifest, pod


@pytest.fixture
async def client(api_server):
    async with connect(api_server) as client:
        yield client
        await client.delete_all("Node")


@pytest.fixture
async def proxy(api_server, tmp_path):
    proxy = DelayProxy(api_server.port, 0)
    proxy.kubeconfig = tmp_path / "kubeconfig"
    api_server.write_kubeconfig(proxy.kubeconfig, proxy.port)
    return proxy


class Watching:
    def __init__(self, reflector):
        self.reflector, self.outbox, self.keys = reflector, Outbox(), set()

    async def shows(self, *keys):
        async def is_equal():
            for _, key, value in self.outbox.take(1000):
                (self.keys.discard if value == NULL else self.keys.add)(key)
            return self.reflector.current_at and self.keys == set(keys)

        await wait_until(is_equal, f"the watch to show {keys}", interval=0.02)

    async def complains(self):
        async def problem():
            return self.reflector.problem

        return await wait_until(problem, "a problem", interval=0.01)


@asynccontextmanager
async def watching(kubeconfig, resource=RESOURCES[NODES], **options):
    async with Api(kubeconfig and str(kubeconfig)) as api:
        watch = Watching(Reflector(api, resource, Discovery(api), **options))
        task = asyncio.create_task(watch.reflector.run(watch.outbox))
        try:
            yield watch
        finally:
            task.cancel()
            await asyncio.wait([task])


def node(name):
    return manifest("v1", "Node", name)


def custom(kind):
    """A resource to watch, and its CRD."""
    plural = f"{kind.lower()}s"
    resource = replace(
        RESOURCES[NODES], records=Kind(plural, Node), api_version="example.com/v1", optional=True
    )
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    spec = {
        "group": "example.com",
        "scope": "Cluster",
        "names": {"kind": kind, "plural": plural},
        "versions": [version],
    }
    return resource, manifest(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.example.com", spec=spec
    )


def listings(kind="nodes"):
    return LISTINGS.labels(kind)._value.get()


async def test_lists_in_pages_and_then_follows_changes(api_server, client):
    await client.create_all(map(node, "abcde"))
    async with watching(api_server.kubeconfig, page_size=2) as watch:
        await watch.shows(*"abcde")
        await client.delete("Node", "a")
        await client.create(node("f"))
        await watch.shows(*"bcdef")


async def test_an_unreachable_server_is_reported_and_the_watch_resumes_without_a_listing(
    client, proxy, monkeypatch
):
    monkeypatch.setattr(reflector_module, "MAX_RESUMED_OUTAGE_SECONDS", 60)  # On a busy machine too.
    async with watching(proxy.kubeconfig) as watch:
        assert "the API server is unreachable" in await watch.complains()
        async with proxy.serving():
            await client.create(node("a"))
            await watch.shows("a")
        before = listings()
        await watch.complains()
        await client.create(node("b"))
        async with proxy.serving():
            await watch.shows("a", "b")
        assert listings() == before


async def test_lists_again_when_its_version_has_expired(client, proxy):
    resource, crd = custom("Widget")
    await client.create(crd)
    await client.create(manifest(resource.api_version, "Widget", "a"))
    async with watching(proxy.kubeconfig, resource) as watch:
        async with proxy.serving():
            await watch.shows("a")
        await watch.complains()
        await client.delete("Widget", "a")
        await client.create(manifest(resource.api_version, "Widget", "b"))
        watch.reflector._version = "1"  # From before the server began to cache this kind.
        async with proxy.serving():
            await watch.shows("b")
        assert listings("widgets") == 2


async def test_a_watch_that_hangs_silently_is_cut(client, proxy, monkeypatch):
    monkeypatch.setattr(reflector_module, "WATCH_SECONDS", (1, 1))
    monkeypatch.setattr(reflector_module, "WATCH_GRACE_SECONDS", 1)
    async with proxy.serving(), watching(proxy.kubeconfig) as watch:
        await watch.shows()
        proxy.delay = 3600
        await client.create(node("a"))
        assert "unreachable" in await watch.complains()
        proxy.delay = 0
        await watch.shows("a")


async def test_a_crd_is_empty_until_it_appears_and_again_once_it_goes(api_server, client):
    resource, crd = custom("Gadget")
    async with watching(api_server.kubeconfig, resource) as watch:
        await watch.shows()
        await client.create(crd)
        await client.create(manifest(resource.api_version, "Gadget", "g"))
        await watch.shows("g")
        await client.delete("CustomResourceDefinition", crd["metadata"]["name"])
        await watch.shows()


async def test_a_watch_rests_only_while_its_kind_has_no_objects(api_server, client, monkeypatch):
    monkeypatch.setattr(reflector_module, "WATCH_SECONDS", (1, 1))
    async with watching(api_server.kubeconfig, may_rest=lambda is_empty: is_empty) as watch:
        reflector = watch.reflector

        async def rests():
            return reflector.current_at and reflector.alive_at > reflector.current_at + 1.5

        await wait_until(rests, "the watch to outlast a short one")
        await client.create(node("first"))
        await watch.shows("first")
        shown_at = reflector.current_at

        async def has_ended_since():
            return reflector.current_at > shown_at

        await wait_until(
            has_ended_since, "a short watch to end", timeout=reflector_module.RESTING_WATCH_SECONDS[0] / 2
        )


async def test_discovery_tells_which_kinds_are_missing(api_server):
    async with Api(str(api_server.kubeconfig)) as api:
        discovery = Discovery(api)
        for _ in ("in full", "not modified"):
            lacking = await asyncio.gather(
                *map(discovery.lacks, (custom("Gizmo")[0], RESOURCES[DEPLOYMENTS]))
            )
            assert lacking == [True, False]


async def test_an_exec_plugin_is_run_again_once_its_token_is_refused(api_server, client, tmp_path):
    token, kubeconfig = tmp_path / "token", tmp_path / "kubeconfig"
    version = "client.authentication.k8s.io/v1"
    plugin = (
        "import json, sys; print(json.dumps({'apiVersion': sys.argv[1], 'kind': 'ExecCredential',"
        " 'status': {'token': open(sys.argv[2]).read()}}))"
    )
    config = json.loads(api_server.kubeconfig.read_text())
    config["users"][0]["user"] = {
        "exec": {
            "apiVersion": version,
            "command": sys.executable,
            "args": ["-c", plugin, version, str(token)],
        }
    }
    kubeconfig.write_text(json.dumps(config))
    await client.create(node("a"))
    async with watching(kubeconfig) as watch:
        assert "cannot load credentials" in await watch.complains()
        token.write_text("expired")

        async def is_refused():
            return "401" in watch.reflector.problem

        await wait_until(is_refused, "the token to be refused")
        token.write_text(api_server.token)
        await watch.shows("a")


async def test_inside_a_pod_it_uses_the_service_account(api_server, client, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(f"{api_server.token}\n")
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(api_server.certificate))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(api_server.port))
    await client.create(node("a"))
    async with watching(find_kubeconfig(None)) as watch:
        await watch.shows("a")


async def test_a_hold_may_expire_only_if_the_watch_is_current_for_its_pod(api_server, client):
    async with Api(str(api_server.kubeconfig)) as api:
        created = reduce_pod(json.dumps(await client.create(pod("expiring"))).encode())
        confirms = partial(ApiSource(api).confirms, created)
        assert (await confirms(None), await confirms(created)) == (False, True)
        await client.patch("Pod", "expiring", {"metadata": {"labels": {"changed": "yes"}}})
        assert not await confirms(created)
        await client.delete("Pod", "expiring")
        assert (await confirms(None), await confirms(created)) == (True, False)
        with pytest.raises(ApiError, match="answered 404"):
            await api.get("/api/v1/namespaces/default/pods/expiring")


async def test_a_watch_keeps_a_connection_that_nothing_else_uses(api_server):
    def connections():
        return {each.laddr for each in psutil.Process().net_connections() if api_server.port in each.raddr}

    async def watch(api, kind):
        async for _ in api.lines(f"/api/v1/{kind}", {"watch": "true", "timeoutSeconds": "1"}, 10):
            pass

    others = connections()
    async with Api(str(api_server.kubeconfig)) as api:
        await watch(api, "nodes")
        await api.get("/api")
        await watch(api, "pods")
        opened = connections() - others
        await watch(api, "nodes")

        assert len(opened) == 3
        assert connections() - others == opened
