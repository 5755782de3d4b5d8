"""Serves a worker's summary to the gateways."""

import asyncio
import time
from collections.abc import Callable

import msgspec
from aiohttp import web

from moorage.cluster.scopes import Summary
from moorage.cluster.state import Cluster
from moorage.protocol import SUMMARY_CURRENT, SUMMARY_HOLD_SECONDS, SUMMARY_WATCH
from moorage.service.server import cacheable_response
from moorage.store.replica import Replica

MIN_GAP_SECONDS = 0.02
"""The least time between two looks at whether the summary has changed."""


class Summaries:
    def __init__(
        self, replica: Replica, summarize: Callable[[Cluster], Summary], on_poll: Callable[[], None]
    ) -> None:
        self._replica, self._summarize, self._on_poll = replica, summarize, on_poll
        self._version: object = None
        self._summary: Summary | None = None
        self._body = b""

    async def handle(self, request: web.Request) -> web.Response:
        if not self._replica.loaded:
            raise web.HTTPServiceUnavailable(text=self._replica.outage())
        if not self._replica.keeps_pods:
            raise web.HTTPServiceUnavailable(text="this worker keeps no pods, and a summary depends on them")
        self._on_poll()
        if SUMMARY_WATCH not in request.query:
            return self._response(request)
        deadline = time.monotonic() + SUMMARY_HOLD_SECONDS
        await self._replica.catch_up()
        while (response := self._response(request)).status == 304 and time.monotonic() < deadline:
            await asyncio.sleep(MIN_GAP_SECONDS)
            if self._version == self._position():
                await self._replica.changed(deadline - time.monotonic())
        if not self._replica.outage():
            response.headers[SUMMARY_CURRENT] = "true"
        return response

    def _response(self, request: web.Request) -> web.Response:
        if self._version != self._position():
            self._version, summary = self._position(), self._summarize(self._replica.cluster)
            if summary != self._summary:
                self._summary, self._body = summary, msgspec.json.encode(summary)
        return cacheable_response(request, self._body)

    def _position(self) -> tuple[str, int]:
        return self._replica.epoch, self._replica.seq
