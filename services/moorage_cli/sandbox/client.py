"""A small client for the sandbox's API server, in plain JSON objects of any kind."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp
import msgspec

from moorage.kube.names import api_path, is_path_segment
from moorage_cli.errors import CommandError
from moorage_cli.sandbox.api_server import ApiServer
from moorage_cli.waiting import wait_until

Object = dict[str, Any]

_DISCOVERY = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}
_LONGEST_EVENT_BYTES = 16 << 20


class ApiError(CommandError):
    """The API server refused a request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"the API server answered {status}: {message}")
        self.status = status


@dataclass(frozen=True)
class _Resource:
    root: str
    plural: str
    namespaced: bool


class Client:
    """Names objects by kind, such as "Pod". Where a namespace is optional, None means all of them."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        self._resources: dict[str, _Resource] = {}

    async def create(self, manifest: Object, namespace: str = "default") -> Object:
        """Create an object in its own namespace, or in `namespace` if it names none."""
        path = await self._path(manifest["kind"], manifest["metadata"].get("namespace", namespace))
        return await self.request("POST", path, json=manifest)

    async def create_all(self, manifests: Iterable[Object], namespace: str = "default") -> None:
        """Create objects all at once, in no order."""
        await asyncio.gather(*(self.create(manifest, namespace) for manifest in manifests))

    async def get(self, kind: str, name: str, namespace: str = "default") -> Object:
        return await self.request("GET", await self._path(kind, namespace) + _checked_path(name))

    async def list(self, kind: str, namespace: str | None = None, *, labels: str = "") -> list[Object]:
        path = await self._path(kind, namespace)
        items: list[Object] = (await self.request("GET", path, params={"labelSelector": labels}))["items"]
        return items

    async def patch(self, kind: str, name: str, changes: Object, namespace: str = "default") -> Object:
        """Apply a JSON merge patch. `name` may end in a subresource, as in "web/status"."""
        path = await self._path(kind, namespace) + _checked_path(*name.split("/", 1))
        headers = {"Content-Type": "application/merge-patch+json"}
        return await self.request("PATCH", path, data=json.dumps(changes), headers=headers)

    async def delete(self, kind: str, name: str, namespace: str = "default") -> None:
        await self.request("DELETE", await self._path(kind, namespace) + _checked_path(name))

    async def delete_all(self, kind: str, namespace: str = "default", *, labels: str = "") -> None:
        await self.request("DELETE", await self._path(kind, namespace), params={"labelSelector": labels})

    async def watch(
        self, kind: str, namespace: str | None = None, *, fields: str = ""
    ) -> AsyncIterator[tuple[str, Object]]:
        """Stream (event type, object): first what exists, then every change."""
        path = await self._path(kind, namespace)
        listing = await self.request("GET", path, params={"fieldSelector": fields})
        for item in listing["items"]:
            yield "ADDED", item
        version = listing["metadata"]["resourceVersion"]
        params = {"watch": "true", "allowWatchBookmarks": "true", "fieldSelector": fields}
        while True:  # In a burst, the server hangs up on a watch that falls behind.
            resumed = params | {"resourceVersion": version}
            async with self._session.get(path, params=resumed, timeout=aiohttp.ClientTimeout()) as response:
                await _check(response)
                async for event, item in _events(response):
                    version = item["metadata"]["resourceVersion"]
                    if event != "BOOKMARK":
                        yield event, item

    async def request(self, method: str, path: str, **options: Any) -> Object:
        async with self._session.request(method, path, **options) as response:
            await _check(response)
            return msgspec.json.decode(await response.read(), type=Object)

    async def wait_for_kind(self, kind: str) -> None:
        """Return once the server offers a kind, which for a new CRD takes a moment."""

        async def is_served() -> bool:
            if kind not in self._resources:
                await self._discover()
            return kind in self._resources

        await wait_until(is_served, f"the API server to offer the kind {kind}", timeout=15)

    async def _path(self, kind: str, namespace: str | None) -> str:
        await self.wait_for_kind(kind)
        resource = self._resources[kind]
        scope = _checked_path("namespaces", namespace) if resource.namespaced and namespace else ""
        return f"{resource.root}{scope}/{resource.plural}"

    async def _discover(self) -> None:
        for root in ("/api", "/apis"):
            for group in (await self.request("GET", root, headers=_DISCOVERY))["items"]:
                preferred = group["versions"][0]
                path = "/".join(filter(None, [root, group["metadata"].get("name"), preferred["version"]]))
                for entry in preferred.get("resources", []):
                    resource = _Resource(path, entry["resource"], entry["scope"] == "Namespaced")
                    self._resources.setdefault(entry["responseKind"]["kind"], resource)


@asynccontextmanager
async def connect(server: ApiServer) -> AsyncIterator[Client]:
    async with server.session() as session:
        yield Client(session)


def _checked_path(*names: str) -> str:
    """The names may come from a dump."""
    for name in names:
        if not is_path_segment(name):
            raise ApiError(400, f"{name!r} cannot be the name of a Kubernetes object")
    return api_path(*names)


async def _check(response: aiohttp.ClientResponse) -> None:
    if not response.ok:
        is_status = response.content_type == "application/json"
        message = (await response.json())["message"] if is_status else await response.text()
        raise ApiError(response.status, message)


async def _events(response: aiohttp.ClientResponse) -> AsyncIterator[tuple[str, Object]]:
    while line := await response.content.readline(max_line_length=_LONGEST_EVENT_BYTES):
        event = msgspec.json.decode(line)
        if event["type"] == "ERROR":
            raise ApiError(event["object"]["code"], event["object"]["message"])
        yield event["type"], event["object"]
