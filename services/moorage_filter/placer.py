"""Answers kube-scheduler's filter and preempt calls, and takes the holds."""

import time
from collections.abc import Callable, Mapping, Set
from functools import partial

from msgspec.structs import replace
from prometheus_client import Counter

from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.framework.attempt import SchedulingAttempt
from moorage.framework.engine import Engine
from moorage.framework.holds import ATTEMPT_KINDS, HOLDS, AttemptRecord, Hold, Obstacle, Wait, attempt_changes
from moorage.framework.pipeline import decide, preemptible
from moorage.framework.result import FilterResult
from moorage.store.transaction import SUPERSEDED, Transactions, Write

TOO_MANY = Rejection("Moorage has as many open holds as holds.maxOpen allows")

SHORTLIST_SECONDS = 3

PAUSES = Counter(
    "moorage_filter_pauses", "Filter calls that waited for a hold to end or for the watch.", ["obstacle"]
)


class Placer:
    def __init__(
        self, transactions: Transactions, engine: Engine, clock: Callable[[], float] = time.time
    ) -> None:
        self._transactions = transactions
        self._replica = transactions.replica
        self._engine = engine
        self._settings = engine.config.holds
        self._clock = clock
        self._shortlist_until = 0.0

    def ignores(self, attempt: SchedulingAttempt) -> bool:
        """Whether there is nothing to decide and nothing on record to end."""
        return not attempt.concerned and not self._is_on_record(attempt.pod)

    async def place(
        self, attempt: SchedulingAttempt, candidates: Set[str], stamp: int, *, is_retry: bool = False
    ) -> FilterResult:
        """A retry always writes its answer, so that the call which stalled is superseded."""
        deadline = time.monotonic() + self._settings.max_wait
        paused = False
        while True:
            may_wait = time.monotonic() < deadline
            result = await self._transactions.transact(
                stamp,
                partial(self._decide, attempt, candidates, stamp, may_wait, is_retry),
                partial(FilterResult.refusal, candidates),
            )
            if not (may_wait and result.worth_waiting):
                return result
            if not paused:
                PAUSES.labels(result.obstacle).inc()
                paused = True
            if result.obstacle is Obstacle.HOLDS:
                self._shortlist_until = self._clock() + SHORTLIST_SECONDS
            self._replica.hurry()
            await self._replica.changed(deadline - time.monotonic())

    async def preempt(self, pod: Pod, victims: Mapping[str, Set[str]]) -> list[str]:
        attempt = self._engine.attempt(pod, self._replica.cluster)
        if self.ignores(attempt):
            return list(victims)
        await self._replica.catch_up()  # Another replica may have turned this pod away a moment ago.
        attempt = self._engine.refresh(attempt, self._replica.cluster)
        if attempt.is_limited and self._replica.outage():
            return list(victims) if self._engine.config.on_failure == "allow" else []
        return preemptible(attempt, victims, self._clock())

    def _decide(
        self,
        attempt: SchedulingAttempt,
        candidates: Set[str],
        stamp: int,
        may_wait: bool,
        is_retry: bool,
        cluster: Cluster,
    ) -> FilterResult | Write[FilterResult]:
        """If what blocks the pod is about to end, this writes nothing yet, and `place` tries again."""
        now, pod, attempt = self._clock(), attempt.pod, self._engine.refresh(attempt, cluster)
        if self._is_outdated(pod):
            return FilterResult.refusal(candidates, SUPERSEDED)
        if is_one_too_many(attempt, self._settings.max_open):
            return FilterResult.refusal(candidates, TOO_MANY)
        shortlist = self._settings.shortlist if now < self._shortlist_until else None
        result = decide(attempt, candidates, stamp, now, shortlist)
        is_final = not (may_wait and result.worth_waiting)
        is_news = (
            (is_retry or not _repeats(result.record, attempt.wait))
            if result.record
            else self._is_on_record(pod)
        )
        return Write(
            result,
            attempt_changes(pod.uid, result.record) if is_final and is_news else (),
            takes_room=isinstance(result.record, Hold),
            unchecked=lambda: FilterResult(candidates),
            is_optional=not attempt.is_limited and result.obstacle is not Obstacle.UNSEEN,
        )

    def _is_outdated(self, pod: Pod) -> bool:
        """A gateway that was paused forwards an old call under a new stamp. Only its pod gives it away."""
        hold = self._replica.cluster.all(HOLDS).get(pod.uid)
        return (
            hold is not None
            and pod.version.isdecimal()
            and hold.pod.version.isdecimal()
            and hold.pod.is_newer_than(pod)
        )

    def _is_on_record(self, pod: Pod) -> bool:
        return any(pod.uid in self._replica.cluster.all(kind) for kind in ATTEMPT_KINDS)


def _repeats(record: AttemptRecord, last: Wait | None) -> bool:
    """Whether a pod that was not woken waits for the same cause as before.

    A scheduler retries its whole backlog whenever a node changes, and every service would read each wait.
    """
    if not (isinstance(record, Wait) and last and last.obstacle in (Obstacle.FULL, Obstacle.INVALID)):
        return False
    pod = replace(record.pod, version=last.pod.version, unschedulable=last.pod.unschedulable)
    return replace(record, stamp=last.stamp, at=last.at, pod=pod) == last


def is_one_too_many(attempt: SchedulingAttempt, max_open: int) -> bool:
    holds = attempt.cluster.all(HOLDS)
    return len(holds) >= max_open and attempt.is_limited and attempt.pod.uid not in holds
