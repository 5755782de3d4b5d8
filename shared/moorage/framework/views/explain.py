"""Explains a pod or a Volcano job with the engine's own code. It takes no hold."""

import heapq
from collections.abc import Callable, Iterable, Mapping, Sequence, Set

from moorage.cluster.kinds import PODS
from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.framework.attempt import SchedulingAttempt
from moorage.framework.engine import Engine
from moorage.framework.holds import WAITS, Hold, Obstacle
from moorage.framework.pipeline import assess
from moorage.framework.result import FilterResult
from moorage.framework.room import NO_POD_SLOT, TOO_FULL
from moorage.framework.views.explanation import Example, Explanation, HoldInTheWay, Reason, Score
from moorage.framework.views.findings import some
from moorage.framework.views.gates import explain_gates, explain_pin

MAX_EXAMPLES = 3
MAX_SCORES = 5
MAX_HOLDS = 10

NOT_MOORAGE = "Moorage is not the cause"
AUTOSCALERS = (
    "Node autoscalers do not see an extender's rejections, so this may trigger no scale-up. Keep"
    " low-priority placeholder pods with a node selector for the nodes that Moorage wants, or raise"
    " that node pool's minimum size. They do see the groups of a policy with `enforceAt: Admission`."
)
REMEDIES = {
    Obstacle.HOLDS: "Nothing: it fits as soon as the holds in its way end, and is then woken.",
    Obstacle.UNSEEN: "Create what Moorage has not seen. If it exists, look at `moorage state lag`.",
    Obstacle.UNCHECKED: "Wait, since each attempt checks more nodes, or make the named rule cheaper.",
    Obstacle.INVALID: "Correct what the reason names.",
}


Explainer = Callable[[str, Pod | None, Engine, Cluster], Explanation | Pod | None]
"""Takes a name and the pod of that name, if any. Gives an explanation, or the pod that is to be explained."""
Notes = Callable[[Pod, Engine, Cluster], Iterable[str]]
"""What a feature has to say about a waiting pod, beyond its rejections."""


def explain(
    key: str,
    engine: Engine,
    cluster: Cluster,
    now: float,
    explainers: Iterable[Explainer] = (),
    notes: Iterable[Notes] = (),
) -> Explanation | None:
    """`key` is the `namespace/name` of a pod, or of something that an explainer knows. None if neither."""
    waiting = (each.pod for each in cluster.all(WAITS).values() if each.pod.key == key)
    pod = cluster.all(PODS).get(key) or next(waiting, None)
    for explainer in explainers:
        found = explainer(key, pod, engine, cluster)
        if isinstance(found, Explanation):
            return found
        pod = found
    if pod is None:
        return None
    explanation = explain_pod(pod, engine, cluster, now)
    if pod.pending and not engine.config.exempts(pod):
        explanation.notes += [note for each in notes for note in each(pod, engine, cluster)]
    return explanation


def explain_pod(pod: Pod, engine: Engine, cluster: Cluster, now: float) -> Explanation:
    if pod.node:
        return Explanation(
            subject=pod.key,
            verdict="placed",
            summary=f"The pod is placed, on {pod.node}. Its phase is {pod.phase}.",
        )
    if not pod.active:
        return Explanation(
            subject=pod.key, verdict="ended", summary="The pod has ended, or is being deleted."
        )
    if pod.gates:
        return explain_gates(pod, engine, cluster, now)
    attempt, everywhere = engine.attempt(pod, cluster), cluster.nodes.keys()
    room = attempt.room(everywhere)
    # Like a scheduler, ask Moorage only about nodes that pass the scheduler's own checks.
    result = assess(attempt, room.nodes, now)
    policies = [policy for policy in engine.policies if policy.name in attempt.policy_names]
    found = Explanation(
        subject=pod.key,
        verdict="not-moorage",
        summary=_not_the_cause(attempt, engine, room, result),
        scheduler_says=pod.unschedulable.partition(" ")[2],
        policies=[policy.name for policy in policies],
        nodes=len(everywhere),
        fitting=len(result.nodes),
        reasons=[*_reasons(result), *_reasons(room)],
        audits=[
            reason
            for each in engine.audits(pod, cluster).values()
            for reason in _reasons(each.filter(room.nodes))
        ],
        scores=_scores(engine, attempt, result.nodes),
    )
    if room.nodes and result.obstacle:
        found.verdict = "blocked"
        found.summary = f"Moorage rejects {_all_of(len(room.nodes))} that the scheduler would consider."
        blocking = {name for name, _ in result.rejected}
        general = REMEDIES.get(result.obstacle)
        found.remedies = (
            [general]
            if general
            else [each.remedy for each in policies if each.name in blocking and each.remedy]
        )
        if result.obstacle is Obstacle.HOLDS:
            found.holds = _holds_in_the_way(attempt, room.nodes, now)
        elif not general:
            full = (nodes for (_, why), nodes in room.rejected.items() if why in (NO_POD_SLOT, TOO_FULL))
            if accepted := attempt.filter(set().union(*full)).nodes:
                found.remedies.insert(
                    0, f"Make room on a node that Moorage accepts: {some(accepted, MAX_EXAMPLES)}."
                )
            found.notes.append(AUTOSCALERS)
    elif not room.nodes:
        explain_pin(found, pod)
    return found


def _not_the_cause(
    attempt: SchedulingAttempt, engine: Engine, room: FilterResult, result: FilterResult
) -> str:
    if not attempt.concerned:
        is_exempt = attempt.pod.namespace in engine.config.exempt_namespaces
        return f"{NOT_MOORAGE}: {'its namespace is exempt' if is_exempt else 'no policy applies to the pod'}."
    if not room.nodes:
        return f"{NOT_MOORAGE}: no node passes the scheduler's own checks."
    wait = attempt.cluster.all(WAITS).get(attempt.pod.uid)
    later = (
        " It turned the pod away at the last try, and will wake it." if wait and not attempt.pod.job else ""
    )
    return (
        f"{NOT_MOORAGE}: it accepts {len(result.nodes)} of the {len(room.nodes)} nodes that have room.{later}"
    )


def _reasons(result: FilterResult) -> list[Reason]:
    by_reason: dict[tuple[str, str], dict[str, tuple[Rejection, list[str]]]] = {}
    for policy, node, rejection in result.details():
        details = by_reason.setdefault((policy, rejection.reason), {})
        details.setdefault(rejection.detail, (rejection, []))[1].append(node)
    reasons = [
        Reason(
            policy=policy,
            reason=reason,
            count=sum(len(nodes) for _, nodes in details.values()),
            examples=_examples(details.values()),
        )
        for (policy, reason), details in by_reason.items()
    ]
    return sorted(reasons, key=lambda each: (-each.count, each.reason))


def _examples(details: Iterable[tuple[Rejection, list[str]]]) -> list[Example]:
    nearest = heapq.nsmallest(
        MAX_EXAMPLES, details, key=lambda each: (each[0].short_by, -len(each[1]), each[0].detail)
    )
    return [
        Example(detail=why.detail, count=len(nodes), nodes=heapq.nsmallest(MAX_EXAMPLES, nodes))
        for why, nodes in nearest
    ]


def _scores(engine: Engine, attempt: SchedulingAttempt, nodes: Set[str]) -> list[Score]:
    if not attempt.scored:
        return []
    totals = attempt.scores(nodes)
    best = heapq.nsmallest(MAX_SCORES, nodes, key=lambda node: (-totals.get(node, 0), node))
    apart: Mapping[str, Mapping[str, float]] = {
        name: each.scores(set(best))
        for name, each in engine.apart(attempt.pod, attempt.cluster).items()
        if each.scored
    }
    return [
        Score(
            node=node,
            total=round(totals.get(node, 0), 1),
            policies={name: round(each.get(node, 0), 1) for name, each in apart.items()},
        )
        for node in best
    ]


def _holds_in_the_way(attempt: SchedulingAttempt, nodes: Set[str], now: float) -> list[HoldInTheWay]:
    pod = attempt.pod
    related: Sequence[Hold] = [
        hold
        for hold in attempt.holds
        if not hold.nodes.isdisjoint(nodes) or (hold.groups and (pod.job or hold.pod.owner == pod.owner))
    ]
    oldest = sorted(related, key=lambda hold: hold.at)[:MAX_HOLDS]
    return [
        HoldInTheWay(pod=hold.pod.key, seconds=round(now - hold.at, 1), holds=what_is_held(hold))
        for hold in oldest
    ]


def what_is_held(hold: Hold) -> str:
    groups = [f"{policy} {' or '.join(names)}" for policy, names in hold.groups.items()]
    return "; ".join([*groups, *([some(hold.nodes, MAX_EXAMPLES)] if hold.nodes else [])])


def _all_of(count: int) -> str:
    return "the one node" if count == 1 else f"all {count} nodes"
