"""The replicas of one kind of worker, or a relay's upstream: which are ready, and which to try next."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import NoReturn, TypeVar

import aiohttp
import msgspec
import structlog
from aiohttp import web
from prometheus_client import Gauge

from moorage.protocol import REQUEST_ID
from moorage.service.discovery import Discovery
from moorage.service.server import request_id

log = structlog.get_logger()

A = TypeVar("A")

PROBE_SECONDS = 0.5
PROBE_TIMEOUT = aiohttp.ClientTimeout(total=2)
CALL_SECONDS = 4.5
"""All tries together. kube-scheduler gives up after 5 s by default."""
STICKY_TRY_SECONDS = 0.4
"""How long one replica gets for a call of Volcano's, which gives up after 1 s."""

READY = Gauge("moorage_ready_workers", "Replicas that this gateway finds ready.", ["kind"])


class NoWorkerError(Exception):
    """No replica answered."""


class WorkerReplicas:
    def __init__(
        self,
        kind: str,
        urls: Sequence[str],
        session: aiohttp.ClientSession,
        try_seconds: float,
        role: str = "worker",
    ) -> None:
        self._kind = kind
        self._role = role
        self._session = session
        self._try_seconds = try_seconds
        self._discovery = Discovery(f"--{kind}-url", urls)
        self._problems = dict.fromkeys(self._discovery.urls(), "not asked yet")
        self._unreachable: set[str] = set()
        self._stalled: set[str] = set()
        """The replicas whose last probe timed out. A call to one would hold up the scheduler for seconds."""
        self._turn = 0
        self.is_left_out = not urls
        if urls:
            READY.labels(kind).set_function(lambda: len(self.ready()))
        else:
            self._discovery.problem = "the installation leaves it out"

    def problem(self) -> str:
        """Why no replica is ready, or "" if one is or none is meant to be."""
        if not self.is_left_out and all(self._problems.values()):
            causes = "; ".join(sorted(set(self._problems.values()))) or self._discovery.problem
            return f"no {self._kind} {self._role} is ready: {causes}"
        return ""

    def ready(self) -> list[str]:
        return [url for url, problem in self._problems.items() if not problem]

    def not_ready(self) -> list[str]:
        """The replicas that are not ready but still worth a try, the likeliest first."""
        urls = [url for url, problem in self._problems.items() if problem and url not in self._stalled]
        return sorted(urls, key=self._unreachable.__contains__)

    async def watch(self) -> None:
        """Probe every replica, as they come and go."""
        probes: dict[str, asyncio.Task[NoReturn]] = {}
        async with asyncio.TaskGroup() as tasks:
            async for urls in self._discovery.follow():
                for url in probes.keys() - urls:
                    probes.pop(url).cancel()
                    del self._problems[url]
                    self._unreachable.discard(url)
                    self._stalled.discard(url)
                for url in urls:
                    if url not in probes:
                        self._problems.setdefault(url, "not asked yet")
                        probes[url] = tasks.create_task(self._probe(url))

    async def call(
        self, route: str, request: Callable[[], object], shape: type[A], *, rotate: bool = True
    ) -> A:
        """Call a worker's verb. `request` is built anew for each try. Raises NoWorkerError."""
        return await self.first_answer(lambda url: self._post(url + route, request(), shape), rotate=rotate)

    async def first_answer(self, ask: Callable[[str], Awaitable[A]], *, rotate: bool = True) -> A:
        """Try replicas in turn; every verb is safe to repeat."""
        self._turn += rotate
        ready = self.ready()
        first = self._turn % len(ready) if ready and rotate else 0
        # A worker that is not ready still answers for pods that need no hold, so it is tried, but later.
        order = ready[first:] + ready[:first] + self.not_ready()
        loop = asyncio.get_running_loop()
        deadline, cause = loop.time() + CALL_SECONDS, self._discovery.problem or "timed out"
        try_seconds = self._try_seconds if rotate else STICKY_TRY_SECONDS
        for url in order:
            if loop.time() >= deadline:
                break
            try:
                # Cutting the last replica short would gain nothing.
                limit = deadline if url == order[-1] else min(deadline, loop.time() + try_seconds)
                async with asyncio.timeout_at(limit):
                    return await ask(url)
            except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError, NoWorkerError) as error:
                cause = str(error) or "timed out"
                self._note(url, cause, reachable=isinstance(error, NoWorkerError))
        raise NoWorkerError(f"no {self._kind} {self._role} of Moorage answered: {cause}")

    async def _post(self, url: str, request: object, shape: type[A]) -> A:
        headers = {REQUEST_ID: request_id(), "Content-Type": "application/json"}
        async with self._session.post(url, data=msgspec.json.encode(request), headers=headers) as response:
            body = await response.read()
        if response.status == 200:
            return msgspec.json.decode(body, type=shape)
        text = body[:300].decode(errors="replace").strip()
        raise (
            web.HTTPBadRequest(text=f"malformed request: {text}\n")
            if response.status == 400
            else NoWorkerError(text)
        )

    async def _probe(self, url: str) -> NoReturn:
        while True:
            try:
                async with self._session.get(f"{url}/readyz", timeout=PROBE_TIMEOUT) as response:
                    text = (await response.text(errors="replace"))[:300].strip()
                self._note(
                    url, "" if response.status == 200 else text or f"status {response.status}", reachable=True
                )
            except TimeoutError:
                self._note(url, "timed out", reachable=False)
                self._stalled.add(url)
                continue  # With a probe always under way, the replica is used again as soon as it answers.
            except aiohttp.ClientError as error:
                self._note(url, str(error), reachable=False)
            self._stalled.discard(url)
            await asyncio.sleep(PROBE_SECONDS)

    def _note(self, url: str, problem: str, *, reachable: bool) -> None:
        if url not in self._problems:  # It left during the call.
            return
        if problem and not self._problems[url]:
            log.warning(f"{self._role} is not ready", kind=self._kind, url=url, cause=problem)
        elif self._problems[url] and not problem:
            log.info(f"{self._role} is ready", kind=self._kind, url=url)
        self._problems[url] = problem
        (self._unreachable.discard if reachable else self._unreachable.add)(url)
