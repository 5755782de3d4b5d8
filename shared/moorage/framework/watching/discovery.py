"""Tells when a missing CRD is installed, with one request for all of them."""

import asyncio
import time

import msgspec

from moorage.kube.api import AGGREGATED_DISCOVERY, Api
from moorage.kube.resource import Resource

POLL_SECONDS = 5


class _Served(msgspec.Struct):
    resource: str


class _Version(msgspec.Struct):
    version: str
    resources: list[_Served] | None = None


class _Name(msgspec.Struct):
    name: str = ""


class _Group(msgspec.Struct):
    metadata: _Name
    versions: list[_Version] | None = None


class _Groups(msgspec.Struct):
    items: list[_Group] | None = None
    """None from a server before Kubernetes 1.30, which lists only the groups' names."""


class Discovery:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._served: set[tuple[str, str]] | None = None
        self._etag = ""
        self._due = 0.0
        self._turn = asyncio.Lock()

    async def lacks(self, resource: Resource) -> bool:
        """Wait for the next poll. True if it shows that the resource is not served. Raises ApiError."""
        due = self._due
        await asyncio.sleep(due - time.monotonic())
        async with self._turn:
            if self._due == due:
                await self._poll()
        return self._served is not None and (resource.api_version, resource.records.name) not in self._served

    async def _poll(self) -> None:
        served, etag, self._served, self._etag = self._served, self._etag, None, ""
        try:
            body, etag = await self._api.get_if_changed("/apis", AGGREGATED_DISCOVERY, etag)
        finally:
            self._due = time.monotonic() + POLL_SECONDS
        if body is not None:
            groups = msgspec.json.decode(body, type=_Groups).items
            served = None if groups is None else _resources(groups)
        self._served, self._etag = served, etag


def _resources(groups: list[_Group]) -> set[tuple[str, str]]:
    return {
        (f"{group.metadata.name}/{version.version}", each.resource)
        for group in groups
        for version in group.versions or ()
        for each in version.resources or ()
    }
