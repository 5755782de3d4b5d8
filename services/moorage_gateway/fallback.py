"""Decides what passes while no worker answers.

The workers publish a summary of the pods and queues that some policy could reject. The gateway keeps
the latest one, and during an outage rejects only what it covers. So no limit is passed, and other
pods are still placed.
"""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import aiohttp
import msgspec
import structlog
from aiohttp import hdrs, web
from prometheus_client import Counter

from moorage.cluster.pod import Pod
from moorage.cluster.scopes import Summary
from moorage.protocol import NO_WORKER, SUMMARY, FilterAnswer, as_raw, decode_names
from moorage.service.server import cacheable_response
from moorage.service.settings import Settings
from moorage_gateway.reading import reading
from moorage_gateway.replicas import PROBE_TIMEOUT, WorkerReplicas

log = structlog.get_logger()

POLL_SECONDS = 0.25
REFRESH_SECONDS = 0.25
"""How long a call waits for a current summary. The scheduler's timeout must cover it and `CALL_SECONDS`."""

ANSWERS = Counter(
    "moorage_fallback_answers", "Calls that the gateway decided because no worker answered.", ["result"]
)


class Fallback:
    def __init__(
        self, pools: Sequence[WorkerReplicas], session: aiohttp.ClientSession, config: Settings
    ) -> None:
        """Any kind of worker can give the summary, so it stays current while only the filters are down."""
        self._pools = pools
        self._session = session
        self._config = config
        self._summary: Summary | None = None
        self._body = b""
        self._etag = ""
        self._confirmed_at = float("-inf")
        self._fetching: asyncio.Task[None] | None = None

    async def rejects_pod(self, pod: Pod) -> bool:
        summary = await self._latest()
        is_covered = summary is None or summary.covers_pod(pod)
        return self._result(rejects=is_covered and not self._must_start(pod))

    async def filter(self, pod: Pod, nodes: msgspec.Raw) -> FilterAnswer:
        """No worker has read `nodes`, so this raises 400 if they are malformed."""
        with reading("NodeNames"):
            names = decode_names(nodes)
        if not await self.rejects_pod(pod) or not names:
            return FilterAnswer()
        log.warning("rejected a pod, because no worker answers", pod=pod.key)
        return FilterAnswer(as_raw([]), {NO_WORKER: as_raw(list(dict.fromkeys(names)))})

    async def rejects_job(self, queue: str, pod: Pod | None) -> bool:
        """`pod` is one of the job's, if it has any yet."""
        summary = await self._latest()
        is_covered = summary is None or summary.covers_queue(queue)
        return self._result(rejects=is_covered and not (pod and self._must_start(pod)))

    async def protects_victims(self) -> bool:
        summary = await self._latest()
        return self._result(rejects=summary is None or summary.protects_victims)

    async def follow(self) -> NoReturn:
        while True:
            await self._refresh()
            await asyncio.sleep(POLL_SECONDS)

    async def serve_summary(self, request: web.Request) -> web.Response:
        """Give the summary to a relay, which falls back in the same way when this gateway does not answer."""
        if self._summary is None:
            raise web.HTTPServiceUnavailable(text="no worker has given this gateway a summary\n")
        return cacheable_response(request, self._body, time.monotonic() - self._confirmed_at)

    def _must_start(self, pod: Pod) -> bool:
        """Once no worker has confirmed the summary for a while, DaemonSet and system-critical pods pass.

        The network plugin is one of them, and Moorage's own pods cannot come back without it.
        """
        is_stale = time.monotonic() - self._confirmed_at > self._config.max_state_age
        is_essential = pod.critical or (pod.owner is not None and pod.owner.kind == "DaemonSet")
        return self._config.exempts(pod) or (is_stale and is_essential)

    def _result(self, *, rejects: bool) -> bool:
        rejects &= self._config.on_failure != "allow"
        ANSWERS.labels("rejected" if rejects else "passed").inc()
        return rejects

    async def _latest(self) -> Summary | None:
        """A policy may have been created since the last poll."""
        await asyncio.wait([self._refresh()], timeout=REFRESH_SECONDS)
        return self._summary

    def _refresh(self) -> asyncio.Task[None]:
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._fetch())
        return self._fetching

    async def _fetch(self) -> None:
        """A replica that is not ready may have an older state than one that is."""
        ready = [url for pool in self._pools for url in pool.ready()]
        for url in ready + [url for pool in self._pools for url in pool.not_ready()]:
            with suppress(aiohttp.ClientError, TimeoutError, ValueError):
                return await self._fetch_from(url)
        return None

    async def _fetch_from(self, url: str) -> None:
        async with self._session.get(
            url + SUMMARY,
            headers={hdrs.IF_NONE_MATCH: self._etag},
            timeout=PROBE_TIMEOUT,
            raise_for_status=True,
        ) as response:
            body = await response.read()
        confirmed_at = time.monotonic() - int(response.headers.get(hdrs.AGE, 0))
        if response.status != 304:
            self._summary = msgspec.json.decode(body, type=Summary)
            self._body, self._etag = body, response.headers.get(hdrs.ETAG, "")
        self._confirmed_at = confirmed_at
