"""Placing a task for Volcano, which asks node by node and remembers each rejection for the task's siblings.

So only what is really full is rejected, and nothing waits. The task's one hold grows with the
nodes that pass, because `prioritize` is skipped when only one does; `prioritize` then narrows it.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field

from msgspec.structs import replace

from moorage.framework.attempt import Case
from moorage.framework.holds import HOLDS, WAITS, Attempt, Hold, Obstacle, Stage, listed
from moorage.framework.node_sets import as_json
from moorage.framework.pipeline import (
    Verdict,
    best_nodes,
    has_run_out_of_patience,
    narrow_to_one_pool,
    outcome,
    refuse_if_ahead_of_watch,
)
from moorage.framework.result import Fit
from moorage.framework.volcano.cycle import Changes, after, is_peer
from moorage.protocol import Sighting, Standing

ROUND_SECONDS = 5
"""An open hold older than this is from an earlier cycle."""


@dataclass
class Ruling:
    fit: Fit
    record: Attempt | None = None
    """The task's new hold or wait. None leaves things as they are."""
    hold: Hold | None = None
    """After `judge`: the hold that it has in this round, new or not."""
    standing: Standing | None = field(default_factory=Standing)
    """See `JudgeAnswer`."""


def judge(case: Case, sightings: Sequence[Sighting], changes: Changes, attempt: int, now: float) -> Ruling:
    """`predicate`, for some of the nodes."""
    holds = counted(case, changes)
    fit, overflow = task_fit(case, {each.node for each in sightings}, holds, now)
    last = case.cluster.all(HOLDS).get(case.pod.uid)
    if last and (last.stage is not Stage.OPEN or last.expires or now - last.at > ROUND_SECONDS):
        last = None
    if not fit.nodes:
        return Ruling(fit, None if last else _wait_for_overflow(case, fit, holds, attempt, now), last)
    passed = fit.nodes & _idle(sightings)
    if not case.needs_hold or not passed:
        return Ruling(fit, hold=last)
    pools = case.pools_of(passed)
    if last:
        pools = {name: tuple(sorted({*each, *last.pools.get(name, ())})) for name, each in pools.items()}
    only = next(iter(passed)) if len(passed) == 1 and (last is None or {last.node} == passed) else ""
    held = case.held(last) if last and case.holds_nodes else case.node_set(())
    if case.holds_nodes and not passed <= held:
        # Widening to every node that fits costs one write, not one for each.
        held |= passed if only else case.fit(case.everywhere, holds, overflow=overflow).nodes
    elif last and (last.node, last.pools) == (only, pools):
        return Ruling(fit, hold=last)
    hold = Hold(attempt, case.pod, now, as_json(held), pools, Stage.OPEN, only, overflow)
    return Ruling(fit, hold, hold)


def choose(case: Case, sightings: Sequence[Sighting], changes: Changes, attempt: int, now: float) -> Ruling:
    """`prioritize`: where to steer the task. If nothing is counted per node, that is a whole pool."""
    fit, overflow = task_fit(case, _idle(sightings), counted(case, changes), now)
    if not fit.nodes:
        return Ruling(fit)
    pools = narrow_to_one_pool(fit)
    if case.holds_nodes:
        fit.nodes = best_nodes(case, fit.nodes, 1)
    only = next(iter(fit.nodes)) if len(fit.nodes) == 1 else ""
    held = listed(fit.nodes if case.holds_nodes else ())
    return Ruling(fit, Hold(attempt, case.pod, now, held, pools, Stage.CHOSEN, only, overflow))


def _idle(sightings: Sequence[Sighting]) -> set[str]:
    """Preemption asks about every node in every cycle. A task that never fits must not hold for that."""
    return {each.node for each in sightings if not each.is_busy}


def counted(case: Case, changes: Changes) -> list[Hold]:
    """A peer's hold counts only on its one node: were it on another, that node's tasks would show it."""
    return [
        replace(hold, listed=listed(())) if is_peer(hold, case.pod) and not hold.node else hold
        for hold in after(changes, case.holds)
    ]


def task_fit(case: Case, nodes: Set[str], holds: Sequence[Hold], now: float) -> tuple[Fit, bool]:
    """Also tells whether that takes an overflow."""
    fit = refuse_if_ahead_of_watch(case, case.fit(nodes, holds))
    if not any(quota.fallback for quota, _ in fit.quotas.values()):
        return fit, False
    wait = case.cluster.all(WAITS).get(case.pod.uid)
    sampled = wait is not None and wait.obstacle is Obstacle.SAMPLE
    # The rest of a gang is not asked about while its first pod waits, so they share its patience.
    overflow = has_run_out_of_patience(case, fit, now, sampled=sampled) or any(
        hold.overflow and hold.pod.job == case.pod.job and hold.pod.owner == case.pod.owner
        for hold in case.cluster.all(HOLDS).values()
    )
    return (case.fit(nodes, holds, overflow=True), True) if overflow else (fit, False)


def _wait_for_overflow(
    case: Case, fit: Fit, holds: Sequence[Hold], attempt: int, now: float
) -> Attempt | None:
    """Volcano asks again every cycle, so a wait is recorded only to time an overflow.

    It never shows all candidates at once. Whether the wanted groups are full rests on the estimate of room.
    """
    if not any(quota.fallback for quota, _ in fit.quotas.values()):
        return None
    everywhere = case.fit(case.everywhere, holds)
    has_room = everywhere.is_postponed or case.with_room(everywhere.nodes)
    obstacle = Obstacle.SAMPLE if has_room else Obstacle.FULL
    last = case.cluster.all(WAITS).get(case.pod.uid)
    return (
        None
        if last and last.obstacle is obstacle
        else outcome(case, Verdict(fit, obstacle=obstacle), attempt, now)
    )
