"""The filter worker's verbs for local volumes."""

import asyncio
import time
from functools import partial

import structlog
from aiohttp import web
from prometheus_client import Counter

from moorage.engine.engine import Engine
from moorage.model.policy import Rejection, Unseen
from moorage.model.storage.calls import (
    ALLOCATE,
    STORAGE_GAUGES,
    AllocateAnswer,
    AllocateRequest,
    GaugesRequest,
)
from moorage.model.storage.grants import ALLOCATIONS, Allocation
from moorage.policies.storage.allocation import NoSpace, allocate
from moorage.policies.storage.policy import LocalStorage
from moorage.service.server import Handler
from moorage.service.worker import verb
from moorage.state.replica import MOST_CONFLICTS, Replica
from moorage.state.store import Outcome
from moorage_filter.volumes_gauges import render_gauges

log = structlog.get_logger()

WAIT_SECONDS = 1
"""For the watch to show what the driver has seen. The gateway tries another replica after 1.5 s or more."""

ANSWERS = Counter("moorage_allocations", "Calls of open-local's driver for a pool.", ["result"])


class Allocator:
    def __init__(self, replica: Replica, policy: LocalStorage) -> None:
        self._replica = replica
        self._policy = policy
        self._turn = asyncio.Lock()

    async def allocate(self, request: AllocateRequest) -> AllocateAnswer:
        deadline = time.monotonic() + WAIT_SECONDS
        await self._replica.catch_up()  # Another replica may have answered for this pod a moment ago.
        while True:
            async with self._turn:
                found = await self._decide_and_record(request)
            if not isinstance(found, Unseen) or time.monotonic() >= deadline:
                break
            await self._replica.changed(deadline - time.monotonic())
        if isinstance(found, Allocation):
            ANSWERS.labels("allocated").inc()
            log.debug("allocated", claim=request.claim, node=request.node, pool=found.pool)
            return AllocateAnswer(found.type, found.pool)
        lacks_space = isinstance(found, NoSpace)
        ANSWERS.labels("no-space" if lacks_space else "refused").inc()
        return AllocateAnswer(refusal=str(found), lacks_space=lacks_space)

    async def _decide_and_record(self, request: AllocateRequest) -> Allocation | Rejection:
        for _ in range(MOST_CONFLICTS):
            found = allocate(
                self._policy, self._replica.cluster, request.claim, request.node, request.attempt
            )
            if not isinstance(found, Rejection) and not found.new:
                return found.answer
            if outage := self._replica.outage():
                raise web.HTTPServiceUnavailable(text=outage)
            if isinstance(found, Rejection):
                return found
            match await self._replica.grant([(ALLOCATIONS, each.uid, each) for each in found.new]):
                case Outcome.WRITTEN:
                    return found.answer
                case Outcome.SETTLING | Outcome.LOST:
                    raise web.HTTPServiceUnavailable(text="the allocation could not be recorded in Redis")
        return Rejection("Moorage's replicas are too busy to record an allocation")


def volume_routes(replica: Replica, engine: Engine) -> dict[str, Handler]:
    policy = engine.config.local_storage.policy()
    return {
        ALLOCATE: verb(replica, AllocateRequest, Allocator(replica, policy).allocate),
        STORAGE_GAUGES: verb(replica, GaugesRequest, partial(render_gauges, replica, policy)),
    }
