"""The filter worker."""

import time
from collections.abc import Set
from functools import partial

from prometheus_client import REGISTRY

from moorage.features.registry import FEATURES
from moorage.framework.config import Config
from moorage.framework.engine import Engine
from moorage.framework.node_sets import as_json
from moorage.framework.pipeline import assess
from moorage.framework.preparing import keep_prepared
from moorage.framework.verbs import verb
from moorage.framework.worker import open_worker, run_worker
from moorage.protocol import (
    FILTER,
    PREEMPT,
    FilterAnswer,
    FilterRequest,
    PreemptAnswer,
    PreemptRequest,
)
from moorage.service.server import Address, Task
from moorage.store.transaction import Transactions
from moorage_filter.calls import Calls
from moorage_filter.placer import Placer
from moorage_filter.reporting import Waiting, report, report_audits
from moorage_filter.volcano import Tasks

LARGE_OFFER = 100
PACE_SECONDS = 0.02
"""Each hold's write brings the latest changes with it, so the stream need not be read as often."""


class Verbs:
    def __init__(self, transactions: Transactions, engine: Engine, calls: Calls) -> None:
        self._replica = transactions.replica
        self._engine = engine
        self._calls = calls
        self._placer = Placer(transactions, engine)

    async def filter(self, request: FilterRequest) -> FilterAnswer:
        pod = request.pod
        if not request.dry_run:
            self._calls.note(pod, request.stamp)
        audits = {} if request.dry_run else self._engine.audits(pod, self._replica.cluster)
        attempt = self._engine.attempt(pod, self._replica.cluster)
        if not audits and self._placer.ignores(attempt):
            return FilterAnswer()
        candidates = attempt.node_list(request.nodes)
        report_audits(audits, candidates, self._replica.decisions)
        if request.dry_run:
            result = assess(attempt, candidates, time.time())
        else:
            result = await self._placer.place(attempt, candidates, request.stamp, is_retry=request.is_retry)
            report(attempt, result, self._replica.decisions)
        scored = attempt.scored or bool(attempt.refusal)  # What was unseen may have come during the call.
        even = (
            bool(result.groups)
            and not (attempt.scores_nodes or attempt.refusal)
            and len(result.nodes) > LARGE_OFFER
        )
        if not result.rejected:
            return FilterAnswer(scored=scored, even=even)
        by_reason: dict[str, Set[str]] = {}
        for (_, rejection), nodes in result.rejected.items():
            earlier = by_reason.get(rejection.reason)
            by_reason[rejection.reason] = earlier | nodes if earlier else nodes
        rejected = {reason: as_json(nodes) for reason, nodes in by_reason.items() if nodes}
        return FilterAnswer(candidates.among(result.nodes), rejected, scored, even)

    async def preempt(self, request: PreemptRequest) -> PreemptAnswer:
        return PreemptAnswer(await self._placer.preempt(request.pod, request.victims))


async def serve(address: Address, redis_url: str, config: Config) -> None:
    async with open_worker("filter", FEATURES, redis_url, config, pace=PACE_SECONDS) as worker:
        transactions, engine, replica = worker.transactions, worker.engine, worker.transactions.replica
        REGISTRY.register(Waiting(replica))
        calls = Calls(transactions)
        verbs = Verbs(transactions, engine, calls)
        routes = {
            FILTER: verb(replica, FilterRequest, verbs.filter),
            PREEMPT: verb(replica, PreemptRequest, verbs.preempt),
            **Tasks(transactions, engine, calls).routes(),
        }
        tasks: list[Task] = [partial(keep_prepared, replica, engine), calls.keep_written]
        await run_worker(address, worker, routes, tasks, calls.note_poll)
