"""The verb on victims."""

import time
from collections.abc import Callable
from functools import partial

import structlog

from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.features.queues.metrics import OBJECTIONS
from moorage.features.queues.records import EVICTIONS, Eviction
from moorage.features.queues.victims import OFFER_SECONDS, OVER_BUDGET, VictimChoice, rule_on
from moorage.protocol import VictimsAnswer, VictimsRequest
from moorage.store.transaction import Transactions, Write

log = structlog.get_logger()

DECISION_SECONDS = 2 * OFFER_SECONDS
"""A pod that is still running this long after it was charged has been spared."""
TURN_SECONDS = 3
"""When a budget comes free, pods that have not been offered yet get it for a few cycles."""
MAX_REMEMBERED = 10_000


class VictimVerbs:
    def __init__(self, transactions: Transactions, clock: Callable[[], float] = time.time) -> None:
        self._transactions = transactions
        self._clock = clock
        self._offered: set[str] = set()
        self._spent_at = float("-inf")
        self._likely_victim_refused_at = float("-inf")

    async def victims(self, request: VictimsRequest) -> VictimsAnswer:
        now, priority = self._clock(), request.preemptor_priority
        rule = partial(rule_on, request.evictees, now=now, reclaiming=priority is None)
        # Moorage votes before the priority plugin, which will most likely refuse these. They must not
        # keep the budget from pods on other nodes that can be preempted.
        unlikely = {pod.uid for pod in request.evictees if priority is not None and pod.priority >= priority}

        def decide(cluster: Cluster) -> VictimChoice | Write[VictimChoice]:
            if len(self._offered) > MAX_REMEMBERED:
                self._offered.clear()
            self._offered.update(cluster.all(EVICTIONS))
            resting = self._offered if now - self._spent_at < TURN_SECONDS else frozenset[str]()
            if now - self._likely_victim_refused_at < TURN_SECONDS:
                resting = unlikely | {pod.uid for pod in request.evictees if pod.uid in resting}
            choice = rule(cluster, resting=resting)
            if any(why == OVER_BUDGET and uid not in unlikely for uid, why in choice.protected.items()):
                self._likely_victim_refused_at = now
            if choice.is_spent:
                self._spent_at = now
            charges = [
                (
                    EVICTIONS,
                    pod.uid,
                    Eviction(
                        request.stamp, queue, pod.key, pod.uid, now, now + DECISION_SECONDS, now + window
                    ),
                )
                for pod, queue, window in (() if request.dry_run else choice.charged)
            ]
            return Write(choice, charges, unchecked=lambda: choice) if charges else choice

        def refuse(why: Rejection) -> VictimChoice:
            choice = rule(self._transactions.replica.cluster)
            choice.protected |= {pod.uid: why.reason for pod, _, _ in choice.charged}
            return choice

        choice = await self._transactions.transact(request.stamp, decide, refuse)
        cluster = self._transactions.replica.cluster
        if not request.dry_run:
            self._report(request, choice, "Enforce")
            self._report(request, rule(cluster, audit=True), "Audit")
        return VictimsAnswer(frozenset(choice.protected))

    def _report(self, request: VictimsRequest, choice: VictimChoice, mode: str) -> None:
        for pod in request.evictees:
            if reason := choice.protected.get(pod.uid):
                OBJECTIONS.labels("victims", reason, mode).inc()
                if mode == "Audit":
                    log.info("audit: would have protected a pod", pod=pod.key, why=reason)
                else:
                    self._transactions.replica.decisions.note("victims", pod.key, f"protected: {reason}")
