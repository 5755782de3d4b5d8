"""The filter worker's verbs for Volcano. None of them waits."""

import time
from collections.abc import Callable, Sequence

from moorage.cluster.grant import GrantChange
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.framework.attempt import ENGINE, Case
from moorage.framework.engine import Engine
from moorage.framework.holds import HOLDS, Attempt, attempt_changes
from moorage.framework.result import Fit
from moorage.framework.verbs import verb
from moorage.framework.volcano.cycle import Changes, placed, reconcile
from moorage.framework.volcano.predicate_cache import standing
from moorage.framework.volcano.tasks import Ruling, choose, judge
from moorage.protocol import (
    CHOOSE,
    JUDGE,
    TRACK,
    ChooseAnswer,
    JudgeAnswer,
    Sighting,
    Standing,
    TaskRequest,
    TrackRequest,
    Vote,
)
from moorage.service.door import Handler
from moorage.store.client import MOST_CHANGES
from moorage.store.transaction import Transactions, Write
from moorage_filter.calls import Calls
from moorage_filter.placer import TOO_MANY, is_one_too_many
from moorage_filter.reporting import REJECTIONS, count_rejections, report_audits

Decide = Callable[[Case, Sequence[Sighting], Changes, int, float], Ruling]


class Tasks:
    def __init__(
        self, transactions: Transactions, engine: Engine, calls: Calls, clock: Callable[[], float] = time.time
    ) -> None:
        self._transactions = transactions
        self._replica = transactions.replica
        self._engine = engine
        self._calls = calls
        self._clock = clock

    def routes(self) -> dict[str, Handler]:
        return {
            JUDGE: verb(self._replica, TaskRequest, self.judge),
            CHOOSE: verb(self._replica, TaskRequest, self.choose),
            TRACK: verb(self._replica, TrackRequest, self.track),
        }

    async def judge(self, request: TaskRequest) -> JudgeAnswer:
        pod = request.pod
        if not request.dry_run:
            self._calls.note(pod, request.attempt)
        audits = {} if request.dry_run else self._engine.audits(pod, self._replica.cluster)
        if audits:
            report_audits(audits, _nodes(request))

        def judge_ahead(
            case: Case, sightings: Sequence[Sighting], changes: Changes, attempt: int, now: float
        ) -> Ruling:
            ruling = judge(case, sightings, changes, attempt, now)
            if request.informed and not changes and ruling.record is None:
                ruling.standing = None
            elif not audits and not request.dry_run:  # An audit counts the nodes that are asked about.
                ruling.standing = standing(case, ruling, changes, now)
            return ruling

        ruling = await self._decide(request, judge_ahead)
        if ruling is None:
            return JudgeAnswer({}, bool(audits), Standing())
        fit = ruling.fit
        if not request.dry_run and (reasons := count_rejections(fit, REJECTIONS)) and not fit.nodes:
            self._replica.decisions.note("predicate", pod.key, "rejected nodes", reasons)
        rejected = {node: why.reason for (_, why), nodes in fit.rejected.items() for node in nodes}
        return JudgeAnswer(rejected, concerned=True, standing=ruling.standing)

    async def choose(self, request: TaskRequest) -> ChooseAnswer:
        case = self._engine.case(request.pod, self._replica.cluster)
        if not case.needs_hold:
            return ChooseAnswer(scored=case.scored)
        ruling = await self._decide(request, choose)
        nodes = sorted(ruling.fit.nodes if ruling else ())
        if nodes and not request.dry_run:
            self._replica.decisions.note("prioritize", request.pod.key, f"steered to {len(nodes)}")
        return ChooseAnswer(nodes, scored=len(nodes) != 1)

    async def track(self, request: TrackRequest) -> Vote:
        """A placement is a fact by now, so it is recorded whether it fits or not."""
        pod, attempt = request.pod, request.attempt

        def record(cluster: Cluster) -> Vote | Write[Vote]:
            now = self._clock()
            hold = placed(self._engine, cluster, pod, request.node, attempt, now) if request.placed else None
            if hold is None and pod.uid not in cluster.all(HOLDS):
                return Vote()
            return Write(Vote(), attempt_changes(pod.uid, hold), takes_room=hold is not None)

        return await self._transactions.transact(attempt, record, lambda why: Vote(why.reason))

    async def _decide(self, request: TaskRequest, decide: Decide) -> Ruling | None:
        """None if no policy concerns the task."""
        pod, nodes = request.pod, _nodes(request)

        def refuse(why: Rejection) -> Ruling:
            return Ruling(Fit(set(), {(ENGINE, why): nodes}))

        def rule(cluster: Cluster) -> Ruling | Write[Ruling | None] | None:
            now, case = self._clock(), self._engine.case(pod, cluster)
            if not case.concerned:
                return None
            if is_one_too_many(case, self._engine.config.holds.max_open) and not request.dry_run:
                return refuse(TOO_MANY)
            changes = reconcile(self._engine, cluster, pod, request.sightings, request.attempt, now)
            ruling = decide(case, request.sightings, changes, request.attempt, now)
            if request.dry_run or not case.needs_hold:
                return ruling
            grants = _as_grants(pod.uid, ruling.record, changes)
            return Write(ruling, grants, unchecked=lambda: Ruling(Fit(nodes)))

        return await self._transactions.transact(request.attempt, rule, refuse)


def _nodes(request: TaskRequest) -> set[str]:
    return {sighting.node for sighting in request.sightings}


def _as_grants(uid: str, record: Attempt | None, changes: Changes) -> list[GrantChange]:
    """The task's own record comes first. Corrections that do not fit in one script are found again later."""
    own = attempt_changes(uid, record) if record else []
    return [*own, *((HOLDS, key, hold) for key, hold in changes.items())][:MOST_CHANGES]
