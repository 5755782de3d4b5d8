"""Writes the node's CustomNodeResource: on a change, and for a slow heartbeat."""

import time
from collections.abc import Mapping
from typing import Any

import msgspec
import structlog
from prometheus_client import Counter

from moorage.cluster.reading.meta import Identified, Metadata, Part
from moorage.cluster.timestamp import timestamp
from moorage.features.topology import keys
from moorage.features.topology.reading.resources import NODE_REPORT_RESOURCE
from moorage.kube.api import Api, ApiError
from moorage.kube.names import api_path
from moorage_agent.report import Zone

log = structlog.get_logger()

LONGEST_ERROR = 500

WRITES = Counter("moorage_agent_writes", "Writes to the node's CustomNodeResource.", ["part"])


class PublishedStatus(Part, frozen=True):
    topology_policy: str = "none"
    topology_zone: Any = None


class Stored(Part, frozen=True):
    metadata: Metadata
    status: PublishedStatus = PublishedStatus()


class ReportPublisher:
    """Methods raise ApiError. Fields and annotations that others write are left alone."""

    def __init__(self, api: Api, node: str, heartbeat_seconds: float) -> None:
        self._api = api
        self._node = node
        self._heartbeat_seconds = heartbeat_seconds
        self._stored: Stored | None = None
        """The object as the last call returned it, so each heartbeat shows whether somebody changed it."""
        self._next_heartbeat = 0.0

    async def publish(
        self, zones: list[Zone], policy: str | None, annotations: Mapping[str, str | None]
    ) -> None:
        stored = await self._get_or_create({key: value for key, value in annotations.items() if value})
        if stored.status != PublishedStatus(policy or "none", zones):
            stored = await self._patch(
                "status", {"status": {"topologyZone": zones, "topologyPolicy": policy}}
            )
            log.info("reported the node's zones", policy=policy)
        # Last, since the heartbeat vouches for the zones.
        wanted: dict[str, str | None] = {**annotations, keys.REPORT_ERROR: None}
        if _lacks(stored, wanted) or time.monotonic() >= self._next_heartbeat:
            await self._annotate(wanted | {keys.HEARTBEAT: timestamp(time.time())})
            self._next_heartbeat = time.monotonic() + self._heartbeat_seconds

    async def publish_failure(self, cause: str) -> None:
        """The zones stay as they are, and the heartbeat stops."""
        wanted = {keys.REPORT_ERROR: cause[:LONGEST_ERROR]}
        if _lacks(await self._get_or_create(wanted), wanted):
            await self._annotate(wanted)

    async def _get_or_create(self, annotations: Mapping[str, str]) -> Stored:
        if self._stored is None:
            try:
                raw = await self._api.get(NODE_REPORT_RESOURCE.path(name=self._node))
            except ApiError as error:
                if error.status != 404:
                    raise
                raw, self._next_heartbeat = await self._create(annotations), 0
            self._stored = msgspec.json.decode(raw, type=Stored)
        return self._stored

    async def _create(self, annotations: Mapping[str, str]) -> bytes:
        node = msgspec.json.decode(
            await self._api.get(api_path("api", "v1", "nodes", self._node)), type=Identified
        )
        # The garbage collector then removes the report with its node.
        owner = {"apiVersion": "v1", "kind": "Node", "name": self._node, "uid": node.metadata.uid}
        metadata = {"name": self._node, "annotations": annotations, "ownerReferences": [owner]}
        report = {
            "apiVersion": NODE_REPORT_RESOURCE.api_version,
            "kind": NODE_REPORT_RESOURCE.kind,
            "metadata": metadata,
        }
        try:
            created = await self._api.post(NODE_REPORT_RESOURCE.path(), report)
        except ApiError as error:
            if error.status != 404:
                raise
            raise ApiError(
                0, "the CustomNodeResource CRD is not installed; see `moorage crds --upstream`"
            ) from None
        WRITES.labels("create").inc()
        return created

    async def _annotate(self, annotations: Mapping[str, str | None]) -> None:
        await self._patch("", {"metadata": {"annotations": annotations}})

    async def _patch(self, subresource: str, changes: Mapping[str, Any]) -> Stored:
        self._stored = None  # After a failure it is unknown.
        raw = await self._api.patch(
            NODE_REPORT_RESOURCE.path(name=self._node, subresource=subresource), changes
        )
        WRITES.labels(subresource or "annotations").inc()
        self._stored = msgspec.json.decode(raw, type=Stored)
        return self._stored


def _lacks(stored: Stored, wanted: Mapping[str, str | None]) -> bool:
    present = stored.metadata.annotations or {}
    return any(present.get(key) != value for key, value in wanted.items())
