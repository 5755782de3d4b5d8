"""The filter worker's verbs for Volcano. None of them waits."""

import time
from collections.abc import Callable, Sequence

from moorage.cluster.grant import GrantChange
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.framework.attempt import SchedulingAttempt
from moorage.framework.engine import Engine
from moorage.framework.holds import HOLDS, AttemptRecord, attempt_changes
from moorage.framework.result import FilterResult
from moorage.framework.verbs import verb
from moorage.framework.volcano.advance_answers import advance_answers
from moorage.framework.volcano.cycle import Changes, placed, reconcile
from moorage.framework.volcano.tasks import choose, judge
from moorage.protocol import (
    CHOOSE,
    JUDGE,
    TRACK,
    AdvanceAnswers,
    ChooseAnswer,
    JudgeAnswer,
    NodeSnapshot,
    TaskRequest,
    TrackRequest,
    Vote,
)
from moorage.service.door import Handler
from moorage.store.client import MAX_CHANGES
from moorage.store.transaction import Transactions, Write
from moorage_filter.calls import Calls
from moorage_filter.placer import TOO_MANY, is_one_too_many
from moorage_filter.reporting import REJECTIONS, count_rejections, report_audits

Decide = Callable[[SchedulingAttempt, Sequence[NodeSnapshot], Changes, int, float], FilterResult]
Foresee = Callable[[SchedulingAttempt, FilterResult, Changes, float], AdvanceAnswers | None]
Decision = tuple[FilterResult, AdvanceAnswers | None]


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
            self._calls.note(pod, request.stamp)
        audits = {} if request.dry_run else self._engine.audits(pod, self._replica.cluster)
        if audits:
            report_audits(audits, _nodes(request), self._replica.decisions)

        def foresee(
            attempt: SchedulingAttempt, result: FilterResult, changes: Changes, now: float
        ) -> AdvanceAnswers | None:
            if request.informed and not changes and result.record is None:
                return None
            if audits or request.dry_run:  # An audit counts the nodes that are asked about.
                return AdvanceAnswers()
            return advance_answers(attempt, result, changes, now)

        decision = await self._decide(
            self._engine.attempt(pod, self._replica.cluster), request, judge, foresee
        )
        if decision is None:
            return JudgeAnswer({}, bool(audits), AdvanceAnswers())
        result, advance = decision
        if not request.dry_run and (reasons := count_rejections(result, REJECTIONS)) and not result.nodes:
            self._replica.decisions.note("predicate", pod.key, "rejected nodes", reasons)
        rejected = {node: why.reason for (_, why), nodes in result.rejected.items() for node in nodes}
        return JudgeAnswer(rejected, concerned=True, advance=advance)

    async def choose(self, request: TaskRequest) -> ChooseAnswer:
        attempt = self._engine.attempt(request.pod, self._replica.cluster)
        if not attempt.needs_hold:
            return ChooseAnswer(scored=attempt.scored)
        decision = await self._decide(attempt, request, choose, lambda *_: None)
        nodes = sorted(decision[0].nodes if decision else ())
        if nodes and not request.dry_run:
            self._replica.decisions.note("prioritize", request.pod.key, f"steered to {len(nodes)}")
        return ChooseAnswer(nodes, scored=len(nodes) != 1)

    async def track(self, request: TrackRequest) -> Vote:
        """A placement is a fact by now, so it is recorded whether it passes the filter or not."""
        pod, stamp = request.pod, request.stamp

        def record(cluster: Cluster) -> Vote | Write[Vote]:
            now = self._clock()
            hold = placed(self._engine, cluster, pod, request.node, stamp, now) if request.placed else None
            if hold is None and pod.uid not in cluster.all(HOLDS):
                return Vote()
            return Write(Vote(), attempt_changes(pod.uid, hold), takes_room=hold is not None)

        return await self._transactions.transact(stamp, record, lambda why: Vote(why.reason))

    async def _decide(
        self, first: SchedulingAttempt, request: TaskRequest, decide: Decide, foresee: Foresee
    ) -> Decision | None:
        """Decide and store the task's hold. Gives None if no policy concerns the task."""
        pod, nodes = request.pod, _nodes(request)

        def refuse(why: Rejection) -> Decision:
            return FilterResult.refusal(nodes, why), AdvanceAnswers()

        def rule(cluster: Cluster) -> Decision | Write[Decision | None] | None:
            now, attempt = self._clock(), self._engine.refresh(first, cluster)
            if not attempt.concerned:
                return None
            if is_one_too_many(attempt, self._engine.config.holds.max_open) and not request.dry_run:
                return refuse(TOO_MANY)
            changes = reconcile(self._engine, cluster, pod, request.snapshots, request.stamp, now)
            result = decide(attempt, request.snapshots, changes, request.stamp, now)
            decision = result, foresee(attempt, result, changes, now)
            if request.dry_run or not attempt.needs_hold:
                return decision
            grants = _as_grants(pod.uid, result.record, changes)
            return Write(
                decision,
                grants,
                unchecked=lambda: (FilterResult(nodes), AdvanceAnswers()),
                is_optional=not attempt.is_limited,
            )

        return await self._transactions.transact(request.stamp, rule, refuse)


def _nodes(request: TaskRequest) -> set[str]:
    return {snapshot.node for snapshot in request.snapshots}


def _as_grants(uid: str, record: AttemptRecord | None, changes: Changes) -> list[GrantChange]:
    """The task's own record comes first. Corrections that do not fit in one script are found again later."""
    own = attempt_changes(uid, record) if record else []
    return [*own, *((HOLDS, key, hold) for key, hold in changes.items())][:MAX_CHANGES]
