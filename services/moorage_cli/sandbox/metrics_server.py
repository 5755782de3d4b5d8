"""Stands in for metrics-server, behind a real APIService. Like the real one, it has lists and no watch."""

import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from aiohttp import web

from moorage.kube.api import ApiError
from moorage.kube.resources import METRICS_API
from moorage_cli.ports import LOOPBACK, free_port
from moorage_cli.sandbox.api_server import ApiServer
from moorage_cli.sandbox.client import Client, Object
from moorage_cli.waiting import wait_until

Samples = Callable[[str], Awaitable[list[Object]]]
"""Lists the samples of "nodes" or of "pods". It may raise an aiohttp error, which is then the answer."""

ROOT = f"/apis/{METRICS_API}"
KINDS = {"nodes": "NodeMetrics", "pods": "PodMetrics"}

_GROUP, _VERSION = METRICS_API.split("/")
_API_SERVICE = f"{_VERSION}.{_GROUP}"
_SERVICE = {"name": "metrics-server", "namespace": "kube-system"}


@asynccontextmanager
async def run_metrics_server(server: ApiServer, client: Client, samples: Samples) -> AsyncIterator[None]:
    runner, port = web.AppRunner(_application(samples), access_log=None, shutdown_timeout=1), free_port()
    async with AsyncExitStack() as cleanup:
        await runner.setup()
        cleanup.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, LOOPBACK, port, ssl_context=_tls(server)).start()
        for item in _registration(port):
            await client.create(item)
            cleanup.push_async_callback(_delete, client, item)

        async def is_available() -> bool:
            with suppress(ApiError):
                return bool(await client.request("GET", ROOT))
            return False

        await wait_until(is_available, "the API server to serve metrics.k8s.io")
        yield


def _application(samples: Samples) -> web.Application:
    async def resources(_: web.Request) -> web.Response:
        listed = [
            {"name": name, "singularName": "", "kind": kind, "namespaced": name == "pods", "verbs": ["list"]}
            for name, kind in KINDS.items()
        ]
        return web.json_response(
            {"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": METRICS_API, "resources": listed}
        )

    async def listing(request: web.Request) -> web.Response:
        plural, namespace = request.match_info["plural"], request.match_info.get("namespace")
        items = [
            each for each in await samples(plural) if namespace in (None, each["metadata"].get("namespace"))
        ]
        return web.json_response(
            {"apiVersion": METRICS_API, "kind": f"{KINDS[plural]}List", "metadata": {}, "items": items}
        )

    application = web.Application()
    application.router.add_get(ROOT, resources)
    application.router.add_get(ROOT + "/{plural:nodes|pods}", listing)
    application.router.add_get(ROOT + "/namespaces/{namespace}/{plural:pods}", listing)
    return application


def _tls(server: ApiServer) -> ssl.SSLContext:
    """Only the API server may ask, since the samples can be those of a dump."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=server.client_authority)
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(server.certificate, server.certificate.with_suffix(".key"))
    return context


def _registration(port: int) -> list[Object]:
    """The API server checks only a ClusterIP Service for endpoints, so this one names an address."""
    return [
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": _SERVICE,
            "spec": {"type": "ExternalName", "externalName": LOOPBACK},
        },
        {
            "apiVersion": "apiregistration.k8s.io/v1",
            "kind": "APIService",
            "metadata": {"name": _API_SERVICE},
            "spec": {
                "group": _GROUP,
                "version": _VERSION,
                "service": _SERVICE | {"port": port},
                "insecureSkipTLSVerify": True,
                "groupPriorityMinimum": 100,
                "versionPriority": 100,
            },
        },
    ]


async def _delete(client: Client, item: Object) -> None:
    with suppress(ApiError):  # The API server has stopped already.
        await client.delete(item["kind"], item["metadata"]["name"], _SERVICE["namespace"])
