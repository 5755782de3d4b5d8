"""A gateway beside kube-scheduler, which forwards the scheduler's calls to the gateway in the cluster.

A scheduler whose extender is not `ignorable` binds nothing while that extender is unreachable, not
even Moorage's own pods. The relay runs in the scheduler's pod, so it is always reachable. When the
upstream gateway does not answer, the relay rejects the pods that a policy may concern and passes the rest.
"""

from collections.abc import Awaitable, Callable
from functools import partial

import aiohttp
from aiohttp import web

from moorage.protocol import REQUEST_ID
from moorage.service.door import Handler
from moorage.service.intake import read_body
from moorage.service.server import json_response, request_id
from moorage_gateway.fallback import Fallback
from moorage_gateway.kube_scheduler.routes import FILTER_ROUTES, PREEMPT_ROUTE, PRIORITIZE_ROUTES
from moorage_gateway.kube_scheduler.wire import filter_result, preemption_result, read_args, read_preemption
from moorage_gateway.replicas import NoWorkerError, WorkerReplicas


class Relay:
    def __init__(self, upstream: WorkerReplicas, session: aiohttp.ClientSession, fallback: Fallback) -> None:
        self._upstream = upstream
        self._session = session
        self._fallback = fallback

    def routes(self) -> dict[str, Handler]:
        return {
            **dict.fromkeys(FILTER_ROUTES, partial(self._forward, self._filter)),
            **dict.fromkeys(PRIORITIZE_ROUTES, partial(self._forward, self._prioritize)),
            PREEMPT_ROUTE: partial(self._forward, self._preempt),
        }

    async def _forward(
        self, fall_back: Callable[[bytes], Awaitable[object]], request: web.Request
    ) -> web.Response:
        body = await read_body(request)
        try:
            return await self._upstream.first_answer(lambda url: self._post(url + request.path_qs, body))
        except NoWorkerError:
            return json_response(await fall_back(body))

    async def _post(self, url: str, body: bytes) -> web.Response:
        """Forward a call. Only an answer or a bad request goes back. A 403, say, counts as an outage."""
        headers = {REQUEST_ID: request_id(), "Content-Type": "application/json"}
        async with self._session.post(url, data=body, headers=headers) as response:
            answer = await response.read()
        if response.status not in (200, 400, 413):
            raise NoWorkerError(answer[:300].decode(errors="replace").strip())
        return web.Response(status=response.status, body=answer, content_type=response.content_type)

    async def _filter(self, body: bytes) -> object:
        args = read_args(body)
        return filter_result(args, await self._fallback.filter(args.pod, args.names))

    async def _prioritize(self, _: bytes) -> object:
        return []

    async def _preempt(self, body: bytes) -> object:
        pod, victims = read_preemption(body)
        return preemption_result(victims, () if await self._fallback.rejects_pod(pod) else victims)
