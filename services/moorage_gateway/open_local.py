"""What open-local's CSI driver and dashboards call."""

from importlib.metadata import version

import structlog
from aiohttp import web

from moorage.cluster.record import object_key
from moorage.protocol import (
    ALLOCATE,
    STORAGE_GAUGES,
    AllocateAnswer,
    AllocateRequest,
    GaugesAnswer,
    GaugesRequest,
)
from moorage.service.door import Handler
from moorage.service.server import json_response
from moorage_gateway.replicas import NoWorkerError, WorkerReplicas
from moorage_gateway.stamps import Stamps

log = structlog.get_logger()

NO_SPACE = "Insufficient"
"""The driver gives up the node if an error contains this word. On any other error it asks again."""


class OpenLocalRoutes:
    def __init__(self, filters: WorkerReplicas) -> None:
        self._filters = filters
        self._stamps = Stamps()
        self._version = f"{version('moorage')}-moorage"

    def routes(self) -> dict[str, Handler]:
        return {
            "/apis/scheduling/{namespace}/persistentvolumeclaims/{name}": self.allocate,
            "GET /version": self.version,
        }

    async def allocate(self, request: web.Request) -> web.Response:
        claim = object_key(request.match_info["namespace"], request.match_info["name"])
        node = request.query.get("nodeName")
        if not node:
            raise web.HTTPBadRequest(text="the query parameter nodeName is missing\n")
        try:
            answer = await self._filters.call(
                ALLOCATE, lambda: AllocateRequest(claim, node, self._stamps.next()), AllocateAnswer
            )
        except NoWorkerError as error:
            answer = AllocateAnswer(refusal=str(error))
        if answer.refusal:
            text = f"cannot allocate {claim} on {node}: {answer.refusal}\n".replace(
                NO_SPACE, NO_SPACE.lower()
            )
            raise web.HTTPInternalServerError(
                text=f"{NO_SPACE} storage: {text}" if answer.lacks_space else text
            )
        group, unit = (answer.pool, "") if answer.type == "LVM" else ("", answer.pool)
        return json_response(
            {
                "node": node,
                "disk": unit,
                "vgName": group,
                "device": unit,
                "volumeType": answer.type,
                "persistentVolumeClaim": claim,
            }
        )

    async def version(self, _: web.Request) -> web.Response:
        return web.Response(text=self._version)

    async def metrics(self) -> bytes:
        """Left out while no worker is ready: the gateway's own metrics matter most just then."""
        if self._filters.problem():
            return b""
        try:
            return (await self._filters.call(STORAGE_GAUGES, GaugesRequest, GaugesAnswer)).text.encode()
        except NoWorkerError as error:
            log.warning("left out the storage gauges", cause=str(error))
            return b""
