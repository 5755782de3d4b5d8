"""The filter worker's verbs for local volumes."""

import time
from functools import partial

import structlog
from aiohttp import web
from prometheus_client import Counter

from moorage.cluster.rejection import Rejection, Unseen
from moorage.cluster.state import Cluster
from moorage.features.storage.allocation import NoSpace, allocate
from moorage.features.storage.gauges import render_gauges
from moorage.features.storage.grants import ALLOCATIONS, Allocation
from moorage.features.storage.policy import LocalStorage
from moorage.features.storage.settings import LocalStorageSettings
from moorage.framework.engine import Engine
from moorage.framework.verbs import verb
from moorage.protocol import ALLOCATE, STORAGE_GAUGES, AllocateAnswer, AllocateRequest, GaugesRequest
from moorage.service.door import Handler
from moorage.store.transaction import UNAVAILABLE, Transactions, Write

log = structlog.get_logger()

WAIT_SECONDS = 1
"""How long the watch gets to show what the driver has seen. The gateway moves on after 1.5 s or more."""

ANSWERS = Counter("moorage_allocations", "Calls of open-local's driver for a pool.", ["result"])

Answer = Allocation | Rejection


class Allocator:
    def __init__(self, transactions: Transactions, policy: LocalStorage) -> None:
        self._transactions = transactions
        self._replica = transactions.replica
        self._policy = policy

    async def allocate(self, request: AllocateRequest) -> AllocateAnswer:
        deadline = time.monotonic() + WAIT_SECONDS
        await self._replica.catch_up()  # Another replica may have answered for this pod a moment ago.
        while True:
            found = await self._transactions.transact(
                request.stamp, partial(self._decide, request), self._refuse
            )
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

    def _decide(self, request: AllocateRequest, cluster: Cluster) -> Answer | Write[Answer]:
        """A refusal needs a current state too: on "no space" the driver gives up the node."""
        found = allocate(self._policy, cluster, request.claim, request.node, request.stamp)
        if isinstance(found, Rejection):
            return Write(found, ())
        changes = [(ALLOCATIONS, each.uid, each) for each in found.new]
        return Write(found.answer, changes) if changes else found.answer

    def _refuse(self, why: Rejection) -> Answer:
        if why is UNAVAILABLE:  # Another replica's state may be current, so the gateway tries that.
            raise web.HTTPServiceUnavailable(text=self._replica.outage() or why.reason)
        return why


def volume_routes(transactions: Transactions, engine: Engine) -> dict[str, Handler]:
    replica = transactions.replica
    policy = engine.config.section(LocalStorageSettings).policy()
    return {
        ALLOCATE: verb(replica, AllocateRequest, Allocator(transactions, policy).allocate),
        STORAGE_GAUGES: verb(replica, GaugesRequest, partial(render_gauges, replica, policy)),
    }
