"""Placing a task for Volcano, which asks node by node and remembers each rejection for the task's siblings.

So only what is really full is rejected, and nothing waits. The task's one hold grows with the
nodes that pass, because `prioritize` is skipped when only one does; `prioritize` then narrows it.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field

from msgspec.structs import replace

from moorage.framework.attempt import SchedulingAttempt
from moorage.framework.holds import HOLDS, WAITS, AttemptRecord, Hold, Obstacle, Stage, listed
from moorage.framework.node_sets import as_json
from moorage.framework.pipeline import (
    Verdict,
    best_nodes,
    has_run_out_of_patience,
    narrow_to_one_group,
    outcome,
    refuse_if_ahead_of_watch,
)
from moorage.framework.result import Fit
from moorage.framework.volcano.cycle import Changes, after, is_peer
from moorage.protocol import AdvanceAnswers, NodeSnapshot

ROUND_SECONDS = 5
"""An open hold older than this is from an earlier cycle."""


@dataclass
class Ruling:
    fit: Fit
    record: AttemptRecord | None = None
    """The task's new hold or wait. None leaves things as they are."""
    hold: Hold | None = None
    """After `judge`: the hold that it has in this round, new or not."""
    advance: AdvanceAnswers | None = field(default_factory=AdvanceAnswers)
    """See `JudgeAnswer`."""


def judge(
    attempt: SchedulingAttempt, snapshots: Sequence[NodeSnapshot], changes: Changes, stamp: int, now: float
) -> Ruling:
    """`predicate`, for some of the nodes."""
    holds = counted(attempt, changes)
    fit, overflow = task_fit(attempt, {each.node for each in snapshots}, holds, now)
    last = attempt.cluster.all(HOLDS).get(attempt.pod.uid)
    if last and (last.stage is not Stage.OPEN or last.expires or now - last.at > ROUND_SECONDS):
        last = None
    if not fit.nodes:
        return Ruling(fit, None if last else _wait_for_overflow(attempt, fit, holds, stamp, now), last)
    passed = fit.nodes & _idle(snapshots)
    if not attempt.needs_hold or not passed:
        return Ruling(fit, hold=last)
    groups = attempt.groups_of(passed)
    if last:
        groups = {name: tuple(sorted({*each, *last.groups.get(name, ())})) for name, each in groups.items()}
    only = next(iter(passed)) if len(passed) == 1 and (last is None or {last.node} == passed) else ""
    held = attempt.held(last) if last and attempt.holds_nodes else attempt.node_set(())
    if attempt.holds_nodes and not passed <= held:
        # Widening to every node that fits costs one write, not one for each.
        held |= passed if only else attempt.fit(attempt.everywhere, holds, overflow=overflow).nodes
    elif last and (last.node, last.groups) == (only, groups):
        return Ruling(fit, hold=last)
    hold = Hold(stamp, attempt.pod, now, as_json(held), groups, Stage.OPEN, only, overflow)
    return Ruling(fit, hold, hold)


def choose(
    attempt: SchedulingAttempt, snapshots: Sequence[NodeSnapshot], changes: Changes, stamp: int, now: float
) -> Ruling:
    """`prioritize`: where to steer the task. If nothing is counted per node, that is a whole pool."""
    fit, overflow = task_fit(attempt, _idle(snapshots), counted(attempt, changes), now)
    if not fit.nodes:
        return Ruling(fit)
    groups = narrow_to_one_group(fit)
    if attempt.holds_nodes:
        fit.nodes = best_nodes(attempt, fit.nodes, 1)
    only = next(iter(fit.nodes)) if len(fit.nodes) == 1 else ""
    held = listed(fit.nodes if attempt.holds_nodes else ())
    return Ruling(fit, Hold(stamp, attempt.pod, now, held, groups, Stage.CHOSEN, only, overflow))


def _idle(snapshots: Sequence[NodeSnapshot]) -> set[str]:
    """Preemption asks about every node in every cycle. A task that never fits must not hold for that."""
    return {each.node for each in snapshots if not each.is_busy}


def counted(attempt: SchedulingAttempt, changes: Changes) -> list[Hold]:
    """A peer's hold counts only on its one node: were it on another, that node's tasks would show it."""
    return [
        replace(hold, listed=listed(())) if is_peer(hold, attempt.pod) and not hold.node else hold
        for hold in after(changes, attempt.holds)
    ]


def task_fit(
    attempt: SchedulingAttempt, nodes: Set[str], holds: Sequence[Hold], now: float
) -> tuple[Fit, bool]:
    """Also tells whether that takes an overflow."""
    fit = refuse_if_ahead_of_watch(attempt, attempt.fit(nodes, holds))
    if not any(quota.fallback for quota, _ in fit.quotas.values()):
        return fit, False
    wait = attempt.cluster.all(WAITS).get(attempt.pod.uid)
    sampled = wait is not None and wait.obstacle is Obstacle.SAMPLE
    # The rest of a gang is not asked about while its first pod waits, so they share its patience.
    overflow = has_run_out_of_patience(attempt, fit, now, sampled=sampled) or any(
        hold.overflow and hold.pod.job == attempt.pod.job and hold.pod.owner == attempt.pod.owner
        for hold in attempt.cluster.all(HOLDS).values()
    )
    return (attempt.fit(nodes, holds, overflow=True), True) if overflow else (fit, False)


def _wait_for_overflow(
    attempt: SchedulingAttempt, fit: Fit, holds: Sequence[Hold], stamp: int, now: float
) -> AttemptRecord | None:
    """Volcano asks again every cycle, so a wait is recorded only to time an overflow.

    It never shows all candidates at once. Whether the wanted groups are full rests on the estimate of room.
    """
    if not any(quota.fallback for quota, _ in fit.quotas.values()):
        return None
    everywhere = attempt.fit(attempt.everywhere, holds)
    has_room = everywhere.is_postponed or attempt.with_room(everywhere.nodes)
    obstacle = Obstacle.SAMPLE if has_room else Obstacle.FULL
    last = attempt.cluster.all(WAITS).get(attempt.pod.uid)
    return (
        None
        if last and last.obstacle is obstacle
        else outcome(attempt, Verdict(fit, obstacle=obstacle), stamp, now)
    )
