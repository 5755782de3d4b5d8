"""Placing a task for Volcano, which asks node by node and remembers each rejection for the task's siblings.

So only what is really full is rejected, and nothing waits. The task's one hold grows with the
nodes that pass, because `prioritize` is skipped when only one does; `prioritize` then narrows it.
"""

from collections.abc import Sequence, Set

from moorage.framework.attempt import SchedulingAttempt
from moorage.framework.holds import HOLDS, Hold, Obstacle, Stage, UnseenPeer, Wait
from moorage.framework.pipeline import filter_some, narrow, new_hold, new_wait, refusal_if_ahead_of_watch
from moorage.framework.result import FilterResult
from moorage.framework.volcano.cycle import Changes, after, is_peer
from moorage.framework.volcano.preemption import pass_for_preemption
from moorage.protocol import NodeSnapshot

ROUND_SECONDS = 5
"""An open hold older than this is from an earlier cycle."""


def judge(
    attempt: SchedulingAttempt, snapshots: Sequence[NodeSnapshot], changes: Changes, stamp: int, now: float
) -> FilterResult:
    """Answer `predicate` for some nodes. A result without a record leaves the task's hold as it is."""
    holds, last = counted(attempt, changes), open_hold(attempt, now)
    result = filter_for_task(attempt, {each.node for each in snapshots}, holds, now)
    pass_for_preemption(attempt, result, [each.node for each in snapshots if each.is_busy], holds)
    if not result.nodes and not last:
        result.record = _wait_for_overflow(attempt, result, holds, stamp, now)
    passed = result.nodes & _idle(snapshots)
    if not attempt.needs_hold or not passed:
        return result
    groups = attempt.groups_of(passed)
    if last:
        groups = {name: tuple(sorted({*each, *last.groups.get(name, ())})) for name, each in groups.items()}
    only = next(iter(passed)) if len(passed) == 1 and (last is None or {last.node} == passed) else ""
    held = attempt.held(last) if last and attempt.holds_nodes else attempt.node_set(())
    if attempt.holds_nodes and not passed <= held:
        # Widening to every node that fits costs one write, not one for each.
        held |= passed if only else attempt.filter(attempt.everywhere, holds, overflow=result.overflow).nodes
    elif last and (last.node, last.groups) == (only, groups):
        return result
    offer = FilterResult(held, groups=groups, overflow=result.overflow)
    result.record = new_hold(attempt, offer, stamp, now, Stage.OPEN, only)
    return result


def choose(
    attempt: SchedulingAttempt, snapshots: Sequence[NodeSnapshot], changes: Changes, stamp: int, now: float
) -> FilterResult:
    """Answer `prioritize`: steer the task to one node, or to a group if nothing is counted per node."""
    holds = counted(attempt, changes)
    result = filter_for_task(attempt, _idle(snapshots), holds, now)
    if result.nodes:
        narrow(attempt, result, 1, holds)
        only = next(iter(result.nodes)) if len(result.nodes) == 1 else ""
        result.record = new_hold(attempt, result, stamp, now, Stage.CHOSEN, only)
    return result


def open_hold(attempt: SchedulingAttempt, now: float) -> Hold | None:
    """The hold that earlier `predicate` calls have taken for the task in this cycle."""
    hold = attempt.cluster.all(HOLDS).get(attempt.pod.uid)
    is_open = hold and hold.stage is Stage.OPEN and not hold.expires and now - hold.at <= ROUND_SECONDS
    return hold if is_open else None


def counted(attempt: SchedulingAttempt, changes: Changes) -> list[Hold]:
    """A peer's hold counts only on its one node: were it on another, that node's tasks would show it.

    Under a limit that spans nodes it still counts wherever it could land, since a neighbour shows nothing.
    """
    return [
        UnseenPeer(hold.stamp, hold.pod, hold.at, groups=hold.groups, stage=hold.stage, whole=hold)
        if is_peer(hold, attempt.pod) and not hold.node
        else hold
        for hold in after(changes, attempt.holds)
    ]


def filter_for_task(
    attempt: SchedulingAttempt, nodes: Set[str], holds: Sequence[Hold], now: float
) -> FilterResult:
    result = filter_some(attempt, nodes, now, holds)
    return refusal_if_ahead_of_watch(attempt, result) or result


def _idle(snapshots: Sequence[NodeSnapshot]) -> set[str]:
    """Preemption asks about every node in every cycle. A task that never fits must not hold for that."""
    return {each.node for each in snapshots if not each.is_busy}


def _wait_for_overflow(
    attempt: SchedulingAttempt, result: FilterResult, holds: Sequence[Hold], stamp: int, now: float
) -> Wait | None:
    """Volcano asks again every cycle, so a wait is recorded only to time an overflow.

    It never shows all candidates at once. Whether the wanted groups are full rests on the estimate of room.
    """
    if not any(quota.fallback for quota, _ in result.quotas.values()):
        return None
    everywhere = attempt.filter(attempt.everywhere, holds)
    has_room = everywhere.is_postponed or attempt.with_room(everywhere.nodes)
    obstacle = Obstacle.SAMPLE if has_room else Obstacle.FULL
    is_known = attempt.wait and attempt.wait.obstacle is obstacle
    return None if is_known else new_wait(attempt, result, obstacle, stamp, now)
