"""Overcommits a node's status as it is written. A node must always be able to report, so none is refused."""

import asyncio
from typing import Any

import msgspec
import structlog
from aiohttp import web
from prometheus_client import Counter

from moorage.cluster.quantity import Resources, add
from moorage.cluster.reading.meta import MALFORMED, Part
from moorage.cluster.reading.node import NodeObject
from moorage.cluster.reading.pod import PodObject
from moorage.documents import describe
from moorage.kube.api import Api, ApiError
from moorage.kube.names import field_equals, is_node_name
from moorage_webhook.admission import Request, allow, patched, read_review
from moorage_webhook.inflation import has_opted_in, inflate, json_patch

log = structlog.get_logger()

LISTING_SECONDS = 2
"""Well within the webhook's timeout, after which the API server would store the node uninflated."""

REVIEWS = Counter("moorage_webhook_reviews", "Writes of a node's status, by what was done.", ["result"])


class NodePods(Part, frozen=True):
    items: list[PodObject] | None = None


class Reviewer:
    def __init__(self, api: Api) -> None:
        self._api = api

    async def handle(self, call: web.Request) -> web.Response:
        request = await read_review(call)
        try:
            result, answer = await self._review(request)
        except MALFORMED as error:
            log.warning("left an unreadable node alone", cause=describe(error))
            result, answer = "invalid", {"warnings": [f"Moorage cannot read the node: {describe(error)}"]}
        REVIEWS.labels(result).inc()
        return allow(request, answer)

    async def _review(self, request: Request) -> tuple[str, dict[str, Any]]:
        if (request.operation, request.resource.resource, request.sub_resource) != (
            "UPDATE",
            "nodes",
            "status",
        ):
            return "skipped", {}
        node = msgspec.json.decode(request.object, type=NodeObject)
        if not has_opted_in(node):
            return "skipped", {}
        if not is_node_name(node.metadata.name):
            raise ValueError(f"{node.metadata.name[:80]!r} cannot be the name of a node")
        old = msgspec.json.decode(request.old_object, type=NodeObject | None) or node
        by_kubelet = request.user_info.username.startswith("system:node:")
        inflation, result = inflate(node, old, by_kubelet=by_kubelet), "published"
        if any(figure.shrinks for figure in inflation.figures):
            ideal = inflation.figures
            inflation.keep_room_for(await self._requested(node.metadata.name))
            result = "published" if inflation.figures == ideal else "draining"
        answer: dict[str, Any] = {}
        if inflation.warnings:
            log.warning("invalid ratio", node=node.metadata.name, cause="; ".join(inflation.warnings))
            result, answer = "invalid", {"warnings": inflation.warnings}
        return result, answer | patched(list(json_patch(node, inflation)))

    async def _requested(self, node: str) -> Resources | None:
        """Asked only when allocatable is about to fall. None if the API server does not say."""
        selector = f"{field_equals('spec.nodeName', node)},status.phase!=Succeeded,status.phase!=Failed"
        try:
            async with asyncio.timeout(LISTING_SECONDS):
                listing = await self._api.get("/api/v1/pods", {"fieldSelector": selector})
            return add(*(pod.requests() for pod in msgspec.json.decode(listing, type=NodePods).items or ()))
        except (ApiError, TimeoutError, *MALFORMED) as error:
            log.warning(
                "cannot list a node's pods, so its allocatable stays",
                node=node,
                cause=str(error) or "timed out",
            )
            return None
