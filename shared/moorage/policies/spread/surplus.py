"""Which pods a rebalance may move."""

from moorage.model.pod import Pod
from moorage.model.spread import SpreadPolicy
from moorage.policies.spread.cohort import revision
from moorage.policies.spread.costs import cost_of
from moorage.policies.spread.survey import Standing

MOVABLE_KINDS = ("Deployment", "ReplicaSet", "StatefulSet")
"""A Job would lose its work, and nothing is known to replace the pods of other owners."""


def surplus_pods(standing: Standing) -> list[Pod]:
    """Best to move first. Empty unless the policy asks for it and the workload is at rest."""
    policy, cohort, pods = standing.plan.policy, standing.cohort, standing.pods
    if not (isinstance(policy, SpreadPolicy) and policy.rebalance and cohort.kind in MOVABLE_KINDS):
        return []
    if len(pods) != cohort.replicas or not all(pod.node and pod.ready for pod in pods):
        return []
    if len({revision(pod) for pod in pods}) > 1:
        return []

    def excess(pod: Pod) -> int:
        group = standing.group_of.get(pod.node)
        return len(pods) + 1 if group is None else standing.actual[group] - standing.wanted[group]

    # A volume may tie a pod to where it is, and its replacement would then never be placed.
    movable = [pod for pod in pods if excess(pod) > 0 and not pod.claims and pod.node in standing.group_of]
    movable.sort(key=lambda pod: (len(pod.name), pod.name), reverse=True)  # A StatefulSet's last ordinal.
    return sorted(movable, key=lambda pod: (cost_of(pod) > 0, -excess(pod), cost_of(pod)))


def misplaced(standing: Standing) -> int:
    return sum(
        max(0, count - standing.wanted.get(group or "", 0)) for group, count in standing.actual.items()
    )
