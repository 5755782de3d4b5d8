"""Keeps the workers' latest summary of the pods and queues that the policies concern."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import aiohttp
import msgspec
from aiohttp import hdrs, web

from moorage.cluster.pod import Pod
from moorage.cluster.scopes import ScopeIndex, Summary
from moorage.protocol import SUMMARY, SUMMARY_CURRENT, SUMMARY_VALID_SECONDS, SUMMARY_WATCH
from moorage.service.server import cacheable_response
from moorage_gateway.replicas import PROBE_TIMEOUT, WorkerReplicas

POLL_SECONDS = 0.25
REFRESH_SECONDS = 0.25
"""How long a call waits for a current summary. The scheduler's timeout must cover it and `CALL_SECONDS`."""
WATCH_SECONDS = 2
"""How long after the last unconcerned pod the summary is still watched, and not only polled."""


class Summaries:
    def __init__(self, pools: Sequence[WorkerReplicas], session: aiohttp.ClientSession) -> None:
        """Any worker that keeps pods can give the summary, so it stays known while only the filters are down.

        Only the first pool's are watched.
        """
        self._pools = pools
        self._session = session
        self._summary: Summary | None = None
        self._concerned: ScopeIndex | None = None
        self._body = b""
        self._etag = ""
        self._confirmed_at = self._current_until = self._watched_until = float("-inf")
        self._fetching: asyncio.Task[bool] | None = None

    @property
    def age(self) -> float:
        return time.monotonic() - self._confirmed_at

    async def latest(self) -> Summary | None:
        """A policy may have been created since the last poll."""
        await asyncio.wait([self._refresh()], timeout=REFRESH_SECONDS)
        return self._summary

    def may_concern(self, pod: Pod) -> bool:
        """False only if a filter worker has just confirmed that no policy concerns such a pod."""
        if self._concerned is None or self._concerned.covers(pod):
            return True
        now = time.monotonic()
        self._watched_until = now + WATCH_SECONDS
        return now >= self._current_until

    async def follow(self) -> NoReturn:
        while True:
            if not await self._refresh():
                await asyncio.sleep(POLL_SECONDS)

    async def serve(self, request: web.Request) -> web.Response:
        """Give the summary to a relay, which falls back in the same way when this gateway does not answer."""
        if self._summary is None:
            raise web.HTTPServiceUnavailable(text="no worker has given this gateway a summary\n")
        return cacheable_response(request, self._body, self.age)

    def _refresh(self) -> asyncio.Task[bool]:
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._fetch())
        return self._fetching

    async def _fetch(self) -> bool:
        """A replica that is not ready may have an older state than one that is."""
        watched = self._pools[0].ready() if time.monotonic() < self._watched_until else []
        ready = [url for pool in self._pools for url in pool.ready()]
        for url in ready + [url for pool in self._pools for url in pool.not_ready()]:
            with suppress(aiohttp.ClientError, TimeoutError, ValueError):
                return await self._fetch_from(url, watch=url in watched)
        return False

    async def _fetch_from(self, url: str, *, watch: bool) -> bool:
        """Gives whether the worker vouched for the summary's being current."""
        asked_at = time.monotonic()
        async with self._session.get(
            url + SUMMARY,
            params={SUMMARY_WATCH: "true"} if watch else None,
            headers={hdrs.IF_NONE_MATCH: self._etag},
            timeout=PROBE_TIMEOUT,
            raise_for_status=True,
        ) as response:
            body = await response.read()
        confirmed_at = time.monotonic() - int(response.headers.get(hdrs.AGE, 0))
        if response.status != 304:
            summary = self._summary = msgspec.json.decode(body, type=Summary)
            self._concerned = None if summary.concerned is None else ScopeIndex(summary.concerned)
            self._body, self._etag = body, response.headers.get(hdrs.ETAG, "")
        is_current = SUMMARY_CURRENT in response.headers
        self._confirmed_at = confirmed_at
        self._current_until = asked_at + SUMMARY_VALID_SECONDS if is_current else float("-inf")
        return is_current
