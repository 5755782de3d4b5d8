"""Lets Volcano preempt on a node where evicting pods would also free a limit that spans nodes.

Volcano asks about a node before it chooses victims, and does not ask again. So the node passes only if
the task would fit whichever of the possible victims go. The task cannot be bound to a busy node in
this cycle, and is judged again once the victims have left, so no limit depends on this guess.
"""

from collections.abc import Iterator, Sequence

from moorage.cluster.kinds import PODS_ON_NODE
from moorage.cluster.pod import Pod
from moorage.cluster.quantity import add
from moorage.cluster.state import Cluster
from moorage.framework.attempt import SchedulingAttempt
from moorage.framework.holds import Hold
from moorage.framework.policy import NodePolicy
from moorage.framework.result import FilterResult


def pass_for_preemption(
    attempt: SchedulingAttempt, result: FilterResult, busy: Sequence[str], holds: Sequence[Hold]
) -> None:
    limits = {
        policy.name for policy, _ in attempt.demands if isinstance(policy, NodePolicy) and policy.has_usage
    }
    for key in [key for key in result.rejected if key[0] in limits]:
        freed = attempt.node_set(
            node
            for node in busy
            if node in result.rejected[key]
            and (choices := list(_possible_victims(attempt.pod, node, attempt.cluster)))
            and all(attempt.filter({node}, holds, victims=each).nodes for each in choices)
        )
        result.nodes |= freed
        if left := result.rejected.pop(key) - freed:
            result.rejected[key] = left


def _possible_victims(task: Pod, node: str, cluster: Cluster) -> Iterator[set[str]]:
    """For each workload of lower priority, the pods that would go if Volcano began with that workload."""
    pods, allocatable = cluster.find(PODS_ON_NODE, node), cluster.nodes[node].allocatable
    leaving = {pod.uid for pod in pods if pod.deleting}
    wanted = add(task.requests, *(pod.requests for pod in pods if not pod.deleting))
    lacking = {name: more for name in task.requests if (more := wanted[name] - allocatable.get(name, 0)) > 0}
    if not lacking:
        yield leaving
        return
    lower = [
        pod
        for pod in pods
        if pod.job and pod.active and pod.priority < task.priority and any(map(pod.requests.get, lacking))
    ]
    for first in {(pod.owner, pod.job) for pod in lower}:
        victims, left = set(leaving), dict(lacking)
        for pod in sorted(lower, key=lambda pod: (pod.owner, pod.job) != first):
            if any(more > 0 for more in left.values()):
                victims.add(pod.uid)
                left = {name: more - pod.requests.get(name, 0) for name, more in left.items()}
        yield victims
