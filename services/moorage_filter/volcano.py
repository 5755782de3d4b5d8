"""The filter worker's verbs for Volcano. None of them waits."""

import asyncio
import time
from collections.abc import Callable, Sequence

from moorage.engine.case import ENGINE, Case
from moorage.engine.cycle import Changes, placed, reconcile
from moorage.engine.engine import Engine
from moorage.engine.fit import Fit
from moorage.engine.standing import standing
from moorage.engine.tasks import Ruling, choose, judge
from moorage.model.holds import Attempt, Hold, Wait
from moorage.model.kinds import HOLDS, WAITS
from moorage.model.sighting import Sighting, Standing
from moorage.protocol import CHOOSE, JUDGE, TRACK, ChooseAnswer, JudgeAnswer, TaskRequest, TrackRequest, Vote
from moorage.service.server import Handler
from moorage.service.worker import verb
from moorage.state.replica import MOST_CONFLICTS, Replica
from moorage.state.store import MOST_CHANGES, GrantChange, Outcome
from moorage_filter.placer import CONFLICTS, TOO_MANY, UNAVAILABLE, is_one_too_many
from moorage_filter.reporting import REJECTIONS, count_rejections, report_audits

Decide = Callable[[Case, Sequence[Sighting], Changes, int, float], Ruling]


class Tasks:
    def __init__(self, replica: Replica, engine: Engine, clock: Callable[[], float] = time.time) -> None:
        self._replica = replica
        self._engine = engine
        self._clock = clock
        self._turn = asyncio.Lock()

    def routes(self) -> dict[str, Handler]:
        return {
            JUDGE: verb(self._replica, TaskRequest, self.judge),
            CHOOSE: verb(self._replica, TaskRequest, self.choose),
            TRACK: verb(self._replica, TrackRequest, self.track),
        }

    async def judge(self, request: TaskRequest) -> JudgeAnswer:
        pod = request.pod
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
        uid = request.pod.uid
        async with self._turn:
            for _ in range(MOST_CONFLICTS):
                cluster = self._replica.cluster
                hold = None
                if request.placed:
                    hold = placed(
                        self._engine, cluster, request.pod, request.node, request.attempt, self._clock()
                    )
                if self._replica.outage() or (hold is None and uid not in cluster.all(HOLDS)):
                    break
                if await self._replica.record(uid, request.attempt, hold) is not Outcome.CONFLICT:
                    break
        return Vote()

    async def _decide(self, request: TaskRequest, decide: Decide) -> Ruling | None:
        """None if no policy concerns the task."""
        pod, nodes = request.pod, _nodes(request)
        async with self._turn:
            for _ in range(MOST_CONFLICTS):
                cluster, now = self._replica.cluster, self._clock()
                case = self._engine.case(pod, cluster)
                if not case.concerned:
                    return None
                if is_one_too_many(case, self._engine.config.holds.max_open) and not request.dry_run:
                    return Ruling(Fit(set(), {(ENGINE, TOO_MANY): nodes}))
                changes = reconcile(self._engine, cluster, pod, request.sightings, request.attempt, now)
                ruling = decide(case, request.sightings, changes, request.attempt, now)
                if request.dry_run or not case.needs_hold:
                    return ruling
                if self._replica.outage():
                    break
                if not changes and ruling.record is None:
                    return ruling
                outcome = await self._replica.grant(_as_grants(pod.uid, ruling.record, changes))
                if outcome is Outcome.WRITTEN:
                    return ruling
                if outcome is not Outcome.CONFLICT:
                    break
                CONFLICTS.inc()
        return Ruling(
            Fit(nodes)
            if self._engine.config.on_failure == "allow"
            else Fit(set(), {(ENGINE, UNAVAILABLE): nodes})
        )


def _nodes(request: TaskRequest) -> set[str]:
    return {sighting.node for sighting in request.sightings}


def _as_grants(uid: str, record: Attempt | None, changes: Changes) -> list[GrantChange]:
    """The task's own record comes first. Corrections that do not fit in one script are found again later."""
    own: list[GrantChange] = []
    if record is not None:
        own = [
            (kind, uid, record if isinstance(record, shape) else None)
            for kind, shape in ((HOLDS, Hold), (WAITS, Wait))
        ]
    return [*own, *((HOLDS, key, hold) for key, hold in changes.items())][:MOST_CHANGES]
