"""Explains a pod or a Volcano job with the engine's own code. It takes no hold."""

import heapq
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass

from moorage.cluster.kinds import PODS
from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.framework.attempt import SchedulingAttempt
from moorage.framework.catalog import Catalog
from moorage.framework.engine import Engine
from moorage.framework.holds import WAITS, Hold, Obstacle
from moorage.framework.pipeline import assess
from moorage.framework.room import SCHEDULER
from moorage.framework.scheduler_checks import obstacles_now
from moorage.framework.schedulers import Schedulers
from moorage.framework.views.explanation import Example, Explanation, HoldInTheWay, Reason, Score
from moorage.framework.views.findings import some
from moorage.framework.views.gates import explain_gates
from moorage.framework.views.neglect import neglect, serving_schedulers
from moorage.framework.views.placed import explain_placed
from moorage.framework.views.verdict import NOT_MOORAGE, give_verdict

MAX_EXAMPLES = 3
MAX_SCORES = 5
MAX_HOLDS = 10

Explainer = Callable[[str, Pod | None, Engine, Cluster], Explanation | Pod | None]
"""Takes a name and the pod of that name, if any. Gives an explanation, or the pod that is to be explained."""
Notes = Callable[[Pod, Engine, Cluster], Iterable[str]]
"""What a feature has to say about a waiting pod, beyond its rejections."""


@dataclass(frozen=True)
class Explaining:
    """What the features add to `explain`."""

    catalog: Catalog
    explainers: Sequence[Explainer]
    notes: Sequence[Notes]

    def explain(self, key: str, engine: Engine, cluster: Cluster, now: float) -> Explanation | None:
        """`key` is the `namespace/name` of a pod, or of what an explainer knows. None if neither."""
        waiting = (each.pod for each in cluster.all(WAITS).values() if each.pod.key == key)
        pod = cluster.all(PODS).get(key) or next(waiting, None)
        for explainer in self.explainers:
            found = explainer(key, pod, engine, cluster)
            if isinstance(found, Explanation):
                return self._with_objects(found, pod, engine, cluster)
            pod = found
        if pod is None:
            return None
        return self._with_objects(self._explain_pod(pod, engine, cluster, now), pod, engine, cluster)

    def _explain_pod(self, pod: Pod, engine: Engine, cluster: Cluster, now: float) -> Explanation:
        if pod.node:
            return explain_placed(pod, self.catalog, cluster, engine.config)
        if not pod.active:
            return Explanation(
                subject=pod.key, verdict="ended", summary="The pod has ended, or is being deleted."
            )
        found = (explain_gates if pod.gates else _explain_pending)(pod, engine, cluster, now)
        if not engine.config.exempts(pod):
            found.notes += [note for each in self.notes for note in each(pod, engine, cluster)]
        return found

    def _with_objects(
        self, found: Explanation, pod: Pod | None, engine: Engine, cluster: Cluster
    ) -> Explanation:
        for each in self.catalog.selecting(pod, cluster, engine.config) if pod else ():
            found.objects.append(each.address)
            if each.is_amiss and not each.error:
                found.notes.append(f"{each.title} is not enforced: {each.state[1]}.")
        return found


def _explain_pending(pod: Pod, engine: Engine, cluster: Cluster, now: float) -> Explanation:
    schedulers = Schedulers(cluster, engine.config)
    is_bypassed = schedulers.key_of(pod) in schedulers.unwired and engine.attempt(pod, cluster).concerned
    if is_bypassed:
        engine = Engine(engine.config, [])
    attempt, obstacles = engine.attempt(pod, cluster), obstacles_now(pod, cluster)
    feasible = {node for node, against in obstacles.items() if not against}
    # Like a scheduler, ask Moorage only about nodes that pass the scheduler's own checks.
    result = assess(attempt, feasible, now)
    own = ((SCHEDULER, node, against[0]) for node, against in obstacles.items() if against)
    found = Explanation(
        subject=pod.key,
        verdict="not-moorage",
        summary="",
        scheduler_says=pod.unschedulable.partition(" ")[2],
        policies=[policy.name for policy in engine.policies if policy.name in attempt.policy_names],
        nodes=len(obstacles),
        fitting=len(result.nodes),
        reasons=[*_reasons(result.details()), *_reasons(own)],
        audits=[
            reason
            for each in engine.audits(pod, cluster).values()
            for reason in _reasons(each.filter(feasible).details())
        ],
        scores=_scores(engine, attempt, result.nodes),
        holds=_holds_in_the_way(attempt, feasible, now) if result.obstacle is Obstacle.HOLDS else [],
    )
    give_verdict(found, attempt, engine, obstacles, result)
    if is_bypassed and result.nodes:
        found.summary = f"{NOT_MOORAGE}: the scheduler {pod.scheduler} does not call it."
    if pod.nominated:
        found.notes.append(
            f"The scheduler has preempted pods on {pod.nominated} for it, and waits for them to end."
        )
    if why := neglect(pod, serving_schedulers(cluster), cluster):
        found.notes += [] if result.nodes else [f"Once a scheduler tries it: {found.summary}"]
        found.verdict, found.summary, found.remedies = "scheduler", why.reason, [why.remedy, *found.remedies]
    return found


def _reasons(rejections: Iterable[tuple[str, str, Rejection]]) -> list[Reason]:
    by_reason: dict[tuple[str, str], dict[str, tuple[Rejection, list[str]]]] = {}
    for policy, node, rejection in rejections:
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
