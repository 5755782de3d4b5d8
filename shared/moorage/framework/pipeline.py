"""From where a pod fits to what the scheduler is offered, and what that holds."""

import zlib
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

import numpy as np

from moorage.cluster.rejection import Rejection, Unseen
from moorage.cluster.timestamp import unix_time
from moorage.framework.attempt import ENGINE, SchedulingAttempt
from moorage.framework.holds import WAITS, AttemptRecord, Hold, Obstacle, Wait
from moorage.framework.node_sets import NodeSet, as_json
from moorage.framework.policy import MAX_SCORE
from moorage.framework.result import Fit

UNSEEN_POD = Unseen("Moorage has not seen the workload's newest pods yet")
OTHER_GROUP = Rejection("another node group is next in turn")
NOT_SHORTLISTED = Rejection("node was left for other pods in a burst")

YOUNG_HOLD_SECONDS = 1
"""A hold this young is probably about to become a binding. An older one must not slow every later pod."""
YOUNG_WAIT_SECONDS = 3
"""A pod's creation time is rounded down to the second, and comes from another clock."""
ATTEMPT_SECONDS = 5
"""A filter call older than this was not part of the attempt that now asks about preemption."""
SMALLEST_SAMPLE = 100
"""A scheduler that found fewer feasible nodes than this has looked at all of them."""
SAMPLED_OVERFLOW_FACTOR = 6
"""Room that no sample shows in this many times the patience is not there: the estimate missed something."""
TIE = 1e-6
"""Scores closer than this are equal."""


@dataclass
class Verdict:
    fit: Fit
    """Its nodes are the offer."""
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    obstacle: Obstacle | None = None
    worth_waiting: bool = False
    """A change that is probably milliseconds away could alter it."""


def assess(attempt: SchedulingAttempt, candidates: Set[str], now: float) -> Verdict:
    """Every candidate that fits, or what is in the way."""
    fit = attempt.fit(candidates)
    if fit.nodes:
        return Verdict(fit)
    if fit.rejected and all(isinstance(rejection, Unseen) for _, rejection in fit.rejected):
        return Verdict(fit, obstacle=Obstacle.UNSEEN, worth_waiting=_is_wait_young(attempt, now))
    if attempt.refusal:
        return Verdict(fit, obstacle=Obstacle.INVALID)
    if fit.is_postponed:
        return Verdict(fit, obstacle=Obstacle.UNCHECKED)
    if attempt.holds and attempt.fit(candidates, holds=()).nodes:
        old = [hold for hold in attempt.holds if now - hold.at >= YOUNG_HOLD_SECONDS]
        return Verdict(fit, obstacle=Obstacle.HOLDS, worth_waiting=bool(attempt.fit(candidates, old).nodes))
    sampled = len(candidates) >= SMALLEST_SAMPLE and bool(
        attempt.with_room(attempt.fit(attempt.everywhere - candidates).nodes)
    )
    if has_run_out_of_patience(attempt, fit, now, sampled=sampled):
        fit = attempt.fit(candidates, overflow=True)
        if fit.nodes:
            return Verdict(fit)
    return Verdict(fit, obstacle=Obstacle.SAMPLE if sampled else Obstacle.FULL)


def _is_wait_young(attempt: SchedulingAttempt, now: float) -> bool:
    """Whether the watch may just be behind. If not, what the pod names probably does not exist.

    The scheduler places nothing else during a wait, so such a pod must not cause one at every attempt.
    A pod that the watch has shown counts as waiting since it was created, so a thousand of them
    cause no more delay than a few.
    """
    wait, watched = attempt.cluster.all(WAITS).get(attempt.pod.uid), attempt.cluster.watched(attempt.pod)
    created = unix_time(watched.created) if watched else 0
    return now - min(wait.since if wait else now, created or now) < YOUNG_WAIT_SECONDS


def has_run_out_of_patience(
    attempt: SchedulingAttempt, fit: Fit, now: float, *, sampled: bool = False
) -> bool:
    wait = attempt.cluster.all(WAITS).get(attempt.pod.uid)
    overflow_after = max(
        (quota.overflow_after for quota, _ in fit.quotas.values() if quota.fallback), default=None
    )
    if wait is None or overflow_after is None:
        return False
    if sampled:
        return now - wait.since >= SAMPLED_OVERFLOW_FACTOR * overflow_after
    return wait.full_since is not None and now - wait.full_since >= overflow_after


def decide(
    attempt: SchedulingAttempt, candidates: Set[str], now: float, shortlist: int | None = None
) -> Verdict:
    """What to offer a scheduler: one pool per quota and, if asked, only the best few nodes."""
    verdict = assess(attempt, candidates, now)
    fit = refuse_if_ahead_of_watch(attempt, verdict.fit)
    if fit is not verdict.fit:
        return Verdict(fit, obstacle=Obstacle.UNSEEN, worth_waiting=_is_wait_young(attempt, now))
    if not fit.nodes:
        return verdict
    verdict.groups = narrow_to_one_group(fit)
    # A pod that waits at Permit for its group would keep a wide hold open for as long.
    most = 1 if attempt.pod.waits_at_permit else shortlist
    if attempt.holds_nodes and most is not None and len(fit.nodes) > most:
        fit.reject(ENGINE, NOT_SHORTLISTED, fit.nodes - best_nodes(attempt, fit.nodes, most))
    return verdict


def outcome(attempt: SchedulingAttempt, verdict: Verdict, stamp: int, now: float) -> AttemptRecord | None:
    """What to record: a hold, a wait, or (None) that the pod has neither."""
    if verdict.obstacle is None:
        nodes = as_json(verdict.fit.nodes if attempt.holds_nodes else set())
        return Hold(stamp, attempt.pod, now, nodes, verdict.groups) if attempt.needs_hold else None
    last = attempt.cluster.all(WAITS).get(attempt.pod.uid)
    full_since = last.full_since if last else None
    if full_since is None and verdict.obstacle is Obstacle.FULL:
        full_since = now
    tally = verdict.fit.tally()
    return Wait(
        stamp,
        attempt.pod,
        now,
        verdict.obstacle,
        last.since if last else now,
        full_since,
        max(tally, key=tally.__getitem__, default=""),
    )


def preemptible(attempt: SchedulingAttempt, victims: Mapping[str, Set[str]], now: float) -> list[str]:
    """The nodes that would take the pod once their victims are gone."""
    wait = attempt.cluster.all(WAITS).get(attempt.pod.uid)
    this_attempt = (
        wait is not None and wait.pod.version == attempt.pod.version and now - wait.at < ATTEMPT_SECONDS
    )
    if attempt.concerned and wait and this_attempt and wait.obstacle in (Obstacle.HOLDS, Obstacle.UNCHECKED):
        return []  # It fits once those holds end, or may fit on a node yet to be checked. Nobody has to go.
    overflow = has_run_out_of_patience(attempt, attempt.fit(victims.keys()), now)
    return [
        node for node, uids in victims.items() if attempt.fit({node}, victims=uids, overflow=overflow).nodes
    ]


def refuse_if_ahead_of_watch(attempt: SchedulingAttempt, fit: Fit) -> Fit:
    source = attempt.cluster.source
    if source is None or not source.live or not any(quota.ahead_of_watch for quota, _ in fit.quotas.values()):
        return fit
    return Fit(set(), {(ENGINE, UNSEEN_POD): reduce(or_, fit.rejected.values(), fit.nodes)})


def narrow_to_one_group(fit: Fit) -> dict[str, tuple[str, ...]]:
    """Keep, for each quota, the best pool that has a node left. Returns those pools."""
    chosen: dict[str, tuple[str, ...]] = {}
    for name, (quota, groups) in fit.quotas.items():
        best = next(group for group in (*quota.open, *quota.fallback) if fit.nodes & groups.nodes(group))
        fit.reject(name, OTHER_GROUP, fit.nodes - groups.nodes(best))
        chosen[name] = (best,)
    return chosen


def best_nodes(attempt: SchedulingAttempt, nodes: Set[str], count: int) -> Set[str]:
    """Nodes that nobody holds come first, and each pod breaks ties its own way, so that a burst fans out."""
    known = attempt.node_set(nodes)
    slots = known.slots()
    holders = np.zeros(len(known.index), np.intp)
    for hold in attempt.holds:
        holders += attempt.held(hold).flags()
    ties = np.random.default_rng(zlib.crc32(attempt.pod.uid.encode())).random(len(slots))
    ranks = holders[slots] * (MAX_SCORE + 1) - attempt.scores(known).by_slot[slots] + ties * TIE
    best = slots[ranks.argpartition(count)[:count]] if count < len(slots) else slots
    return NodeSet(known.index, known.index.bits(best))
