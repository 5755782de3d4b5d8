"""The steps from a pod's candidates to an offer and a hold. Every scheduler's calls go through them.

1. `assess` filters the candidates, and names the obstacle if none is left.
2. `overflow_is_due` decides whether the pod has waited long enough to use a quota's fallback groups.
3. `narrow` cuts the nodes down to the offer.
4. `new_hold` or `new_wait` builds the record that the worker stores.

kube-scheduler shows all candidates in one call, and `decide` runs all the steps. Volcano shows a few
nodes at a time, so `volcano/tasks.py` runs them over several calls. A gated pod has no candidates, and
`decide_at_gate` chooses among groups, which need not have any node yet.
"""

import zlib
from collections.abc import Mapping, Sequence, Set
from functools import reduce
from operator import or_

import numpy as np

from moorage.cluster.rejection import Rejection, Unseen
from moorage.cluster.timestamp import unix_time
from moorage.framework.attempt import SchedulingAttempt
from moorage.framework.holds import HOLDS, Hold, Obstacle, Pin, Stage, Wait
from moorage.framework.node_sets import NodeSet, as_json
from moorage.framework.policy import MAX_SCORE
from moorage.framework.result import ENGINE, FilterResult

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
"""If no sample has shown room after this many times `overflow_after`, the estimate of room was wrong."""
TIE = 1e-6
"""Scores closer than this are equal."""


def decide(
    attempt: SchedulingAttempt, candidates: Set[str], stamp: int, now: float, shortlist: int | None = None
) -> FilterResult:
    """Choose the offer and build its record. `shortlist` limits how many nodes the pod may hold."""
    result = assess(attempt, candidates, now)
    if refusal := refusal_if_ahead_of_watch(attempt, result):
        result = _unseen(attempt, refusal, now)
    if result.obstacle:
        result.record = new_wait(attempt, result, result.obstacle, stamp, now)
    else:
        # A pod that waits at Permit for its gang would keep a wide hold open for as long.
        narrow(attempt, result, 1 if attempt.pod.waits_at_permit else shortlist)
        result.record = new_hold(attempt, result, stamp, now)
    return result


def decide_at_gate(attempt: SchedulingAttempt, stamp: int, now: float) -> FilterResult:
    """Choose a gated pod's group. If the pod has to stay gated, the result has an obstacle and its reason."""
    result = attempt.filter(frozenset())
    why = attempt.refusal
    for name, (quota, _) in result.quotas.items():
        if not quota.open:
            why = name, next(each for group, each in quota.closed.items() if group)
        elif quota.pinning:
            result.pinning = result.pinning.then(quota.pinning) if result.pinning else quota.pinning
            result.groups[name] = (quota.pinning.group,)
    if why:
        unseen, invalid = isinstance(why[1], Unseen), why is attempt.refusal
        obstacle = Obstacle.UNSEEN if unseen else Obstacle.INVALID if invalid else Obstacle.FULL
        return FilterResult(set(), {why: set()}, obstacle=obstacle)
    if result.groups:
        result.record = Pin(stamp, attempt.pod, now, groups=result.groups)
    return result


def assess(attempt: SchedulingAttempt, candidates: Set[str], now: float) -> FilterResult:
    """Filter all of a scheduler's candidates. If none is left, the result names the obstacle."""
    result = attempt.filter(candidates)
    if result.nodes:
        return result
    if result.rejected and all(isinstance(rejection, Unseen) for _, rejection in result.rejected):
        return _unseen(attempt, result, now)
    if attempt.refusal:
        result.obstacle = Obstacle.INVALID
    elif result.is_postponed:
        result.obstacle = Obstacle.UNCHECKED
    elif attempt.holds and attempt.filter(candidates, holds=()).nodes:
        old = [hold for hold in attempt.holds if now - hold.at >= YOUNG_HOLD_SECONDS]
        result.obstacle, result.worth_waiting = Obstacle.HOLDS, bool(attempt.filter(candidates, old).nodes)
    else:
        sampled = len(candidates) >= SMALLEST_SAMPLE and bool(
            attempt.with_room(attempt.filter(attempt.everywhere - candidates).nodes)
        )
        if overflow_is_due(attempt, result, now, sampled=sampled):
            result = attempt.filter(candidates, overflow=True)
        if not result.nodes:
            result.obstacle = Obstacle.SAMPLE if sampled else Obstacle.FULL
    return result


def filter_some(
    attempt: SchedulingAttempt, nodes: Set[str], now: float, holds: Sequence[Hold] | None = None
) -> FilterResult:
    """Filter nodes that are not a scheduler's whole list. The pod's last wait tells its obstacle."""
    result = attempt.filter(nodes, holds)
    sampled = attempt.wait is not None and attempt.wait.obstacle is Obstacle.SAMPLE
    is_due = overflow_is_due(attempt, result, now, sampled=sampled)
    return attempt.filter(nodes, holds, overflow=True) if is_due else result


def overflow_is_due(attempt: SchedulingAttempt, result: FilterResult, now: float, *, sampled: bool) -> bool:
    """Whether the pod may use fallback groups. `sampled` says that a node outside the candidates has room."""
    delays = [quota.overflow_after for quota, _ in result.quotas.values() if quota.fallback]
    if not delays:
        return False
    pod, wait = attempt.pod, attempt.wait
    # Volcano does not ask about the rest of a gang while its first pod waits, so they follow that pod.
    if any(
        hold.overflow and hold.stage and (hold.pod.job, hold.pod.owner) == (pod.job, pod.owner)
        for hold in attempt.cluster.all(HOLDS).values()
    ):
        return True
    if wait and sampled:
        return now - wait.since >= SAMPLED_OVERFLOW_FACTOR * max(delays)
    return wait is not None and wait.full_since is not None and now - wait.full_since >= max(delays)


def refusal_if_ahead_of_watch(attempt: SchedulingAttempt, result: FilterResult) -> FilterResult | None:
    """Reject every node if a quota's counts are in doubt until the watch shows the newest pods."""
    source = attempt.cluster.source
    if source and source.live and any(quota.ahead_of_watch for quota, _ in result.quotas.values()):
        return FilterResult.refusal(reduce(or_, result.rejected.values(), result.nodes), UNSEEN_POD)
    return None


def narrow(
    attempt: SchedulingAttempt, result: FilterResult, most: int | None, holds: Sequence[Hold] | None = None
) -> None:
    """Keep each quota's best group that has a node left. A pod that holds nodes keeps the `most` best."""
    for name, (quota, groups) in result.quotas.items():
        best = next(group for group in (*quota.open, *quota.fallback) if result.nodes & groups.nodes(group))
        result.reject(name, OTHER_GROUP, result.nodes - groups.nodes(best))
        result.groups[name] = (best,)
    if attempt.holds_nodes and most is not None and len(result.nodes) > most:
        result.reject(ENGINE, NOT_SHORTLISTED, result.nodes - _best_nodes(attempt, result.nodes, most, holds))


def new_hold(
    attempt: SchedulingAttempt,
    offer: FilterResult,
    stamp: int,
    now: float,
    stage: Stage | None = None,
    node: str = "",
) -> Hold | None:
    """The hold on an offer's nodes and groups, or None if no policy counts the pod."""
    if not attempt.needs_hold:
        return None
    nodes = as_json(offer.nodes if attempt.holds_nodes else set())
    return Hold(stamp, attempt.pod, now, nodes, offer.groups, stage, node, offer.overflow)


def new_wait(
    attempt: SchedulingAttempt, result: FilterResult, obstacle: Obstacle, stamp: int, now: float
) -> Wait:
    """The record of a pod that was turned away. It keeps the times of the pod's last wait."""
    last, tally = attempt.wait, result.tally()
    full_since = last.full_since if last else None
    if full_since is None and obstacle is Obstacle.FULL:
        full_since = now
    reason = max(tally, key=tally.__getitem__, default="")
    return Wait(stamp, attempt.pod, now, obstacle, last.since if last else now, full_since, reason)


def preemptible(attempt: SchedulingAttempt, victims: Mapping[str, Set[str]], now: float) -> list[str]:
    """The nodes that would take the pod once their victims are gone."""
    wait = attempt.wait
    this_attempt = wait and wait.pod.version == attempt.pod.version and now - wait.at < ATTEMPT_SECONDS
    if attempt.concerned and wait and this_attempt and wait.obstacle in (Obstacle.HOLDS, Obstacle.UNCHECKED):
        return []  # It fits once those holds end, or may fit on a node yet to be checked. Nobody has to go.
    overflow = overflow_is_due(attempt, attempt.filter(victims.keys()), now, sampled=False)
    return [
        node
        for node, uids in victims.items()
        if attempt.filter({node}, victims=uids, overflow=overflow).nodes
    ]


def _unseen(attempt: SchedulingAttempt, result: FilterResult, now: float) -> FilterResult:
    """Wait for the watch only while the pod is new. After that, what it names probably does not exist.

    The scheduler places nothing else during a wait, so such a pod must not cause one at every attempt.
    A pod that the watch has shown counts as waiting since it was created, so a thousand of them
    cause no more delay than a few.
    """
    watched = attempt.cluster.watched(attempt.pod)
    created = unix_time(watched.created) if watched else 0
    waited = now - min(attempt.wait.since if attempt.wait else now, created or now)
    result.obstacle, result.worth_waiting = Obstacle.UNSEEN, waited < YOUNG_WAIT_SECONDS
    return result


def _best_nodes(
    attempt: SchedulingAttempt, nodes: Set[str], count: int, holds: Sequence[Hold] | None
) -> Set[str]:
    """Nodes that nobody holds come first, and each pod breaks ties its own way, so that a burst fans out."""
    known = attempt.node_set(nodes)
    slots = known.slots()
    holders = np.zeros(len(known.index), np.intp)
    in_scores = 1 if attempt.scores_held else 0  # A hold on one node is then weighed by the scores instead.
    for held in map(attempt.held, attempt.holds):
        if len(held) > in_scores:
            holders += held.flags()
    ties = np.random.default_rng(zlib.crc32(attempt.pod.uid.encode())).random(len(slots))
    ranks = holders[slots] * (MAX_SCORE + 1) - attempt.scores(known, holds).by_slot[slots] + ties * TIE
    best = slots[ranks.argpartition(count)[:count]] if count < len(slots) else slots
    return NodeSet(known.index, known.index.bits(best))
