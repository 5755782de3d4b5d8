"""The hold protocol: decide on the replica, record by compare-and-append, and decide again on a conflict."""

import asyncio
import time
from collections.abc import Callable, Mapping, Set

from prometheus_client import Counter

from moorage.engine.case import ENGINE, Case
from moorage.engine.engine import Engine
from moorage.engine.fit import Fit
from moorage.engine.verdict import Verdict, decide, outcome, preemptible
from moorage.model.holds import Obstacle
from moorage.model.kinds import ATTEMPT_KINDS, HOLDS
from moorage.model.pod import Pod
from moorage.model.policy import Rejection
from moorage.state.replica import MOST_CONFLICTS, Replica
from moorage.state.store import Outcome

# No wait is on record for these, so the controller finds their pods by the word Moorage.
UNAVAILABLE = Rejection("Moorage cannot take a hold until its state is current")
SUPERSEDED = Rejection("Moorage has answered a later attempt for the pod")
CONTENDED = Rejection("Moorage's replicas are too busy to take a hold")
TOO_MANY = Rejection("Moorage has as many open holds as holds.maxOpen allows")

SHORTLIST_SECONDS = 3

CONFLICTS = Counter(
    "moorage_hold_conflicts", "Decisions made again because another replica took a hold first."
)
PAUSES = Counter(
    "moorage_filter_pauses", "Filter calls that waited for a hold to end or for the watch.", ["obstacle"]
)


class Placer:
    def __init__(self, replica: Replica, engine: Engine, clock: Callable[[], float] = time.time) -> None:
        self._replica = replica
        self._engine = engine
        self._settings = engine.config.holds
        self._clock = clock
        self._shortlist_until = 0.0
        # Calls to one worker take turns, or each would keep spoiling the others' compare-and-append.
        self._turn = asyncio.Lock()

    def ignores(self, case: Case) -> bool:
        """Whether there is nothing to decide and nothing on record to end."""
        return not case.concerned and not self._is_on_record(case.pod)

    async def place(self, pod: Pod, candidates: Set[str], attempt: int) -> Verdict:
        deadline = time.monotonic() + self._settings.max_wait
        paused = False
        while True:
            patient = time.monotonic() < deadline
            async with self._turn:
                verdict = await self._decide_and_record(pod, candidates, attempt, patient)
            if not (patient and verdict.worth_waiting):
                return verdict
            if not paused:
                PAUSES.labels(verdict.obstacle).inc()
                paused = True
            if verdict.obstacle is Obstacle.HOLDS:
                self._shortlist_until = self._clock() + SHORTLIST_SECONDS
            await self._replica.changed(deadline - time.monotonic())

    async def preempt(self, pod: Pod, victims: Mapping[str, Set[str]]) -> list[str]:
        if self.ignores(self._engine.case(pod, self._replica.cluster)):
            return list(victims)
        await self._replica.catch_up()  # Another replica may have turned this pod away a moment ago.
        case = self._engine.case(pod, self._replica.cluster)
        if case.needs_hold and self._replica.outage():
            return list(victims) if self._engine.config.on_failure == "allow" else []
        return preemptible(case, victims, self._clock())

    async def _decide_and_record(
        self, pod: Pod, candidates: Set[str], attempt: int, patient: bool
    ) -> Verdict:
        """A verdict that is worth waiting on is not recorded while there is time to wait."""
        for _ in range(MOST_CONFLICTS):
            now = self._clock()
            case = self._engine.case(pod, self._replica.cluster)
            if self._is_outdated(pod):
                return _refuse(SUPERSEDED, candidates)
            if is_one_too_many(case, self._settings.max_open):
                return _refuse(TOO_MANY, candidates)
            verdict = decide(
                case, candidates, now, self._settings.shortlist if now < self._shortlist_until else None
            )
            if self._replica.outage():
                return self._without_store(case, verdict, candidates)
            result = outcome(case, verdict, attempt, now)
            if (patient and verdict.worth_waiting) or (result is None and not self._is_on_record(pod)):
                return verdict
            match await self._replica.record(pod.uid, attempt, result):
                case Outcome.WRITTEN:
                    return verdict
                case Outcome.SUPERSEDED:
                    return _refuse(SUPERSEDED, candidates)
                case Outcome.SETTLING | Outcome.LOST:
                    return self._without_store(case, verdict, candidates)
                case Outcome.CONFLICT:
                    CONFLICTS.inc()
        return _refuse(CONTENDED, candidates)

    def _without_store(self, case: Case, verdict: Verdict, candidates: Set[str]) -> Verdict:
        if not case.needs_hold and verdict.obstacle is not Obstacle.UNSEEN:
            return verdict
        if self._engine.config.on_failure == "allow":
            return Verdict(Fit(candidates))
        return _refuse(UNAVAILABLE, candidates)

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


def is_one_too_many(case: Case, most_holds: int) -> bool:
    holds = case.cluster.all(HOLDS)
    return len(holds) >= most_holds and case.needs_hold and case.pod.uid not in holds


def _refuse(rejection: Rejection, candidates: Set[str]) -> Verdict:
    return Verdict(Fit(set(), {(ENGINE, rejection): candidates}))
