"""The verb on victims."""

import time
from collections.abc import Callable, Sequence

import structlog

from moorage.config import Config
from moorage.model.cluster import Cluster
from moorage.model.queues import EVICTIONS, Eviction
from moorage.policies.queues.victims import OFFER_SECONDS, Ruling, rule_on
from moorage.protocol import VictimsAnswer, VictimsRequest
from moorage.state.store import GrantChange
from moorage_queue_policy.granting import Granter
from moorage_queue_policy.jobs import OBJECTIONS

log = structlog.get_logger()

DECISION_SECONDS = 2 * OFFER_SECONDS
"""A pod that is still running this long after it was charged has been spared."""
TURN_SECONDS = 3
"""When a budget comes free, pods that have not been offered yet get it for a few cycles."""
MOST_REMEMBERED = 10_000


class Evictions:
    def __init__(self, granter: Granter, config: Config, clock: Callable[[], float] = time.time) -> None:
        self._granter = granter
        self._config = config
        self._clock = clock
        self._offered: set[str] = set()
        self._spent_at = float("-inf")

    async def victims(self, request: VictimsRequest) -> VictimsAnswer:
        now = self._clock()

        def decide(cluster: Cluster) -> tuple[Ruling, Sequence[GrantChange]]:
            if len(self._offered) > MOST_REMEMBERED:
                self._offered.clear()
            self._offered.update(cluster.all(EVICTIONS))
            resting = self._offered if now - self._spent_at < TURN_SECONDS else frozenset[str]()
            ruling = rule_on(request.evictees, cluster, now, resting=resting)
            if ruling.is_spent:
                self._spent_at = now
            return ruling, [
                (
                    EVICTIONS,
                    pod.uid,
                    Eviction(
                        request.attempt, queue, pod.key, pod.uid, now, now + DECISION_SECONDS, now + window
                    ),
                )
                for pod, queue, window in (() if request.dry_run else ruling.charged)
            ]

        ruling = await self._granter.decide(decide)
        cluster = self._granter.replica.cluster
        if ruling is None:
            ruling = rule_on(request.evictees, cluster, now)
            if self._config.on_failure != "allow":
                ruling.protected |= {
                    pod.uid: "Moorage cannot charge the budget" for pod, _, _ in ruling.charged
                }
        if not request.dry_run:
            self._report(request, ruling, "Enforce")
            self._report(request, rule_on(request.evictees, cluster, now, audit=True), "Audit")
        return VictimsAnswer(frozenset(ruling.protected))

    def _report(self, request: VictimsRequest, ruling: Ruling, mode: str) -> None:
        for pod in request.evictees:
            if reason := ruling.protected.get(pod.uid):
                OBJECTIONS.labels("victims", reason, mode).inc()
                if mode == "Audit":
                    log.info("audit: would have protected a pod", pod=pod.key, why=reason)
                else:
                    self._granter.replica.decisions.note("victims", pod.key, f"protected: {reason}")
