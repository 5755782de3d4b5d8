"""Names the sandbox's objects by kind, and passes them as plain JSON. `Api` makes the calls."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import msgspec

from moorage.kube.api import AGGREGATED_DISCOVERY, LISTING_TIMEOUT, MERGE_PATCH, Api, ApiError
from moorage.kube.names import api_path
from moorage_cli.sandbox.api_server import ApiServer
from moorage_cli.waiting import wait_until

Object = dict[str, Any]

_DISCOVERY = {"Accept": AGGREGATED_DISCOVERY}
_WATCH_SECONDS = 300


@dataclass(frozen=True)
class _Resource:
    root: str
    plural: str
    namespaced: bool


class Client:
    """Names objects by kind, such as "Pod". Where a namespace is optional, None means all of them."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._resources: dict[str, _Resource] = {}

    async def create(self, manifest: Object, namespace: str = "default") -> Object:
        """Create an object in its own namespace, or in `namespace` if it names none."""
        path = await self._path(manifest["kind"], manifest["metadata"].get("namespace", namespace))
        return await self.request("POST", path, json=manifest)

    async def create_all(self, manifests: Iterable[Object], namespace: str = "default") -> None:
        """Create objects all at once, in no order."""
        await asyncio.gather(*(self.create(manifest, namespace) for manifest in manifests))

    async def get(self, kind: str, name: str, namespace: str = "default") -> Object:
        return await self.request("GET", await self._path(kind, namespace) + api_path(name))

    async def list(self, kind: str, namespace: str | None = None, *, labels: str = "") -> list[Object]:
        path = await self._path(kind, namespace)
        items: list[Object] = (await self.request("GET", path, params={"labelSelector": labels}))["items"]
        return items

    async def patch(self, kind: str, name: str, changes: Object, namespace: str = "default") -> Object:
        """Apply a JSON merge patch. `name` may end in a subresource, as in "web/status"."""
        path = await self._path(kind, namespace) + api_path(*name.split("/", 1))
        return await self.request("PATCH", path, json=changes, headers={"Content-Type": MERGE_PATCH})

    async def delete(self, kind: str, name: str, namespace: str = "default") -> None:
        await self.request("DELETE", await self._path(kind, namespace) + api_path(name))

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
            resumed = params | {"resourceVersion": version, "timeoutSeconds": str(_WATCH_SECONDS)}
            async for lines in self._api.lines(path, resumed, 2 * _WATCH_SECONDS):
                for event in map(msgspec.json.decode, lines):
                    item = event["object"]
                    if event["type"] == "ERROR":
                        raise ApiError(item["code"], item["message"])
                    version = item["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        yield event["type"], item

    async def request(
        self, method: str, path: str, *, params: Any = None, json: Any = None, headers: Any = None
    ) -> Object:
        """Make one call. The timeout is a listing's, since thousands of calls may be queued at once."""
        answer = await self._api.call(method, path, params, json, headers, LISTING_TIMEOUT)
        return msgspec.json.decode(answer, type=Object)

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
        scope = api_path("namespaces", namespace) if resource.namespaced and namespace else ""
        return f"{resource.root}{scope}/{resource.plural}"

    async def _discover(self) -> None:
        for root in ("/api", "/apis"):
            for group in (await self.request("GET", root, headers=_DISCOVERY))["items"]:
                for version in group["versions"]:  # The preferred one is first.
                    path = "/".join(filter(None, [root, group["metadata"].get("name"), version["version"]]))
                    for entry in version.get("resources", []):
                        resource = _Resource(path, entry["resource"], entry["scope"] == "Namespaced")
                        self._resources.setdefault(entry["responseKind"]["kind"], resource)


@asynccontextmanager
async def connect(server: ApiServer) -> AsyncIterator[Client]:
    async with Api(str(server.kubeconfig)) as api:
        yield Client(api)
