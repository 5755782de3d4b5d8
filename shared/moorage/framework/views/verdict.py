"""Decides who keeps a pending pod from its nodes: Moorage, the scheduler's own rules, or nobody."""

from collections.abc import Set

from moorage.cluster.pod import NodeTerm, Pod, suits
from moorage.cluster.rejection import Rejection
from moorage.framework.attempt import SchedulingAttempt
from moorage.framework.engine import Engine
from moorage.framework.holds import Obstacle
from moorage.framework.result import FilterResult
from moorage.framework.room import SHORTAGES
from moorage.framework.views.explanation import Explanation
from moorage.framework.views.gates import explain_pin
from moorage.framework.views.remedies import Obstacles, of_policies, on_nearest_nodes

NOT_MOORAGE = "Moorage is not the cause"
AUTOSCALERS = (
    "Node autoscalers do not see an extender's rejections, so this may trigger no scale-up. Keep"
    " low-priority placeholder pods with a node selector for the nodes that Moorage wants, or raise"
    " that node pool's minimum size. They do see the groups of a policy with `enforceAt: Admission`."
)
UNMODELLED = (
    "By Moorage's estimate the pod fits now. If it goes on waiting, the cause is a check that Moorage does"
    " not know, such as of DRA devices, attach limits or a gang. Read what the scheduler last said."
)
REMEDIES = {
    Obstacle.HOLDS: "Nothing: it fits as soon as the holds in its way end, and is then woken.",
    Obstacle.UNSEEN: "Create what Moorage has not seen. If it exists, look at `moorage state lag`.",
    Obstacle.UNCHECKED: "Wait, since each attempt checks more nodes, or make the named rule cheaper.",
    Obstacle.INVALID: "Correct what the reason names.",
}


def give_verdict(
    found: Explanation, attempt: SchedulingAttempt, engine: Engine, obstacles: Obstacles, result: FilterResult
) -> None:
    """Fill in the verdict, summary and remedies. `result` is for the nodes that the scheduler passes."""
    feasible = {node for node, against in obstacles.items() if not against}
    if claim := attempt.checks.unusable_claim:
        found.verdict, found.remedies = "scheduler", [_with_what_is_left(claim, obstacles)]
        found.summary = f"The scheduler looks at no node, and does not ask Moorage: {claim}."
    elif result.nodes:
        found.summary = _nothing_in_the_way(attempt, engine, len(result.nodes), len(feasible))
        found.notes += [UNMODELLED] * bool(found.scheduler_says and not attempt.wait)
    elif not obstacles:
        found.summary, found.remedies = f"{NOT_MOORAGE}: the cluster has no nodes.", ["Add a node."]
    elif feasible and result.obstacle in REMEDIES:
        _blocked(found, feasible)
        found.remedies = [REMEDIES[result.obstacle]]
    else:
        _nowhere(found, attempt, engine, _of_named_nodes(attempt.pod, obstacles), feasible)


def _with_what_is_left(claim: Rejection, obstacles: Obstacles) -> str:
    left = {node: [each for each in against if each != claim] for node, against in obstacles.items()}
    nearest = on_nearest_nodes(left, left) if all(left.values()) else []
    return " Also: ".join([claim.remedy, *(text for _, text in nearest[:1])])


def _of_named_nodes(pod: Pod, obstacles: Obstacles) -> Obstacles:
    """A pod that names its node, as a DaemonSet's does, has no use for a remedy on another."""
    by_name = pod.node_terms and tuple(NodeTerm(fields=term.fields) for term in pod.node_terms)
    if not by_name or not all(term.fields for term in by_name):
        return obstacles
    return {node: against for node, against in obstacles.items() if suits(by_name, node, {})} or obstacles


def _nowhere(
    found: Explanation, attempt: SchedulingAttempt, engine: Engine, obstacles: Obstacles, feasible: Set[str]
) -> None:
    accepted = attempt.filter(obstacles.keys(), holds=()).nodes
    lacks_only_room = any(all(each.reason in SHORTAGES for each in obstacles[node]) for node in accepted)
    found.remedies = [text for _, text in on_nearest_nodes(obstacles, accepted)]
    if feasible:
        found.remedies += of_policies(attempt, engine, feasible)
    if feasible and (lacks_only_room or not accepted):
        _blocked(found, feasible)
        found.notes.append(AUTOSCALERS)
    elif feasible:
        found.verdict = "scheduler"
        found.summary = (
            f"The scheduler's own rules and Moorage exclude each other's nodes: the scheduler rules out"
            f" {_all_of(len(accepted))} that Moorage accepts, and Moorage"
            f" {_all_of(len(feasible))} that the scheduler accepts."
        )
    elif lacks_only_room:
        found.summary = f"{NOT_MOORAGE}: no node has room for the pod."
    else:
        found.verdict, found.summary = "scheduler", "No node passes the scheduler's own checks."
        if not accepted:
            found.summary += " Moorage would reject them all too."
            found.remedies = [
                " Also: ".join([text, *of_policies(attempt, engine, {node})])
                for node, text in on_nearest_nodes(obstacles, obstacles)
            ]
    if not feasible:
        explain_pin(found, attempt.pod, attempt.cluster)


def _blocked(found: Explanation, feasible: Set[str]) -> None:
    found.verdict = "blocked"
    found.summary = f"Moorage rejects {_all_of(len(feasible))} that the scheduler would consider."


def _nothing_in_the_way(attempt: SchedulingAttempt, engine: Engine, fitting: int, feasible: int) -> str:
    if not attempt.concerned:
        is_exempt = attempt.pod.namespace in engine.config.exempt_namespaces
        return f"{NOT_MOORAGE}: {'its namespace is exempt' if is_exempt else 'no policy applies to the pod'}."
    later = " It turned the pod away at the last try, and will wake it." * bool(
        attempt.wait and not attempt.pod.job
    )
    return f"{NOT_MOORAGE}: it accepts {fitting} of the {feasible} nodes that have room.{later}"


def _all_of(count: int) -> str:
    return "the one node" if count == 1 else f"all {count} nodes"
