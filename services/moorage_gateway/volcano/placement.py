"""Volcano's verbs on where a task goes."""

import asyncio
from collections.abc import Mapping
from functools import partial

import structlog
from aiohttp import web

from moorage.service.door import Handler
from moorage.service.server import json_response
from moorage_gateway.bodies import Bodies
from moorage_gateway.reading import is_dry_run
from moorage_gateway.replicas import NoWorkerError
from moorage_gateway.volcano.batching import Batcher
from moorage_gateway.volcano.predicate_cache import PredicateCache
from moorage_gateway.volcano.predicates import read_predicate
from moorage_gateway.volcano.requests import read_event, read_prioritize
from moorage_gateway.volcano.wire import PENDING, TENTATIVE
from moorage_gateway.workers import Workers

log = structlog.get_logger()

UNRESOLVABLE = 3
"""With any milder code Volcano would evict pods from the node, and not those that are in the way."""
SCALE = 10
"""Volcano adds scores as they are to its plugins', which run from 0 to 100."""
DOMINANT = 1_000_000.0
SCORING_SECONDS = 0.8
"""Within Volcano's default timeout, which under `ignorable: false` would crash it."""


class PlacementRoutes:
    def __init__(self, workers: Workers, bodies: Bodies) -> None:
        self._workers = workers
        self._bodies = bodies
        self._predicates = PredicateCache()
        self._batcher = Batcher(workers.judge, self._predicates)

    def routes(self) -> dict[str, Handler]:
        return {
            "/predicate": self.predicate,
            "/prioritize": self.prioritize,
            "/allocateFunc": partial(self.track, placed=True),
            "/deallocateFunc": partial(self.track, placed=False),
        }

    async def predicate(self, request: web.Request) -> web.Response:
        call = await self._bodies.read(request, read_predicate)
        (snapshot,) = call.snapshots
        if request.query_string and is_dry_run(request):
            answer = await self._workers.judge(call.pod, call.snapshots, dry_run=True)
            reason = answer.rejected.get(snapshot.node, "")
        else:
            reason = await self._batcher.rejection(call.pod, snapshot)
        if not reason:
            return json_response({})
        # No one body rejects in every version, and the wrong one is taken for a pass.
        if call.modern:
            return json_response({"status": reason, "code": UNRESOLVABLE})
        return json_response({"errorMessage": reason, "status": [{"Code": UNRESOLVABLE, "Reason": reason}]})

    async def prioritize(self, request: web.Request) -> web.Response:
        """Anything but a 200 with a `nodeScore`, and any negative score, can crash Volcano."""
        scores: Mapping[str, float] = {}
        try:
            scores = await self._scores(request)
        except (NoWorkerError, TimeoutError, web.HTTPException) as error:
            log.error(
                "cannot score", cause=(getattr(error, "text", None) or str(error) or "timed out").strip()
            )
        except Exception:
            log.exception("cannot score")
        return json_response({"nodeScore": scores})

    async def _scores(self, request: web.Request) -> Mapping[str, float]:
        call = await self._bodies.read(request, read_prioritize)
        if not call.snapshots:
            return {}
        self._predicates.forget()  # The hold is about to narrow.
        deadline = asyncio.get_running_loop().time() + SCORING_SECONDS
        async with asyncio.timeout_at(deadline):
            choice = await self._workers.choose(call.pod, call.snapshots, dry_run=is_dry_run(request))
        totals = dict.fromkeys(choice.nodes or (), DOMINANT)
        if choice.scored:
            try:
                async with asyncio.timeout_at(deadline):
                    scores = await self._workers.score(
                        call.pod, choice.nodes or [each.node for each in call.snapshots]
                    )
            except (NoWorkerError, TimeoutError) as error:  # The hold stands, so still steer.
                log.error("cannot score", pod=call.pod.key, cause=str(error) or "timed out")
            else:
                totals |= {node: totals.get(node, 0) + SCALE * score for node, score in scores.items()}
        return totals

    async def track(self, request: web.Request, *, placed: bool) -> web.Response:
        event = await self._bodies.read(request, read_event)
        # The same two verbs report that a victim is evicted, and that it is not after all.
        if event.node and event.status in (TENTATIVE if placed else (PENDING,)) and not is_dry_run(request):
            self._predicates.forget()
            try:
                await self._workers.track(event.pod, event.node, placed=placed)
            except NoWorkerError as error:
                log.error("cannot track a placement", pod=event.pod.key, cause=str(error))
        return json_response({})
