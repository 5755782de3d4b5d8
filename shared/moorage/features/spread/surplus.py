"""Chooses the pods that a rebalance may move."""

from moorage.cluster.pod import Pod
from moorage.features.spread.cohort import ROLLING_KINDS, revision
from moorage.features.spread.costs import cost_of
from moorage.features.spread.records import SpreadPolicy
from moorage.features.spread.survey import WorkloadSpread

MOVABLE_KINDS = (*ROLLING_KINDS, "ReplicaSet", "StatefulSet")
"""A Job would lose its work, and nothing is known to replace the pods of other owners."""

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DISPOSABLE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
DO_NOT_DISRUPT = ("karpenter.sh/do-not-disrupt", "karpenter.sh/do-not-evict")
"""The second is the older name. The value is "true", or a duration for which Karpenter spares the pod."""


def is_spared(pod: Pod) -> bool:
    """Whether an eviction would lose data, or the pod's owner has asked for none."""
    annotations = pod.annotations
    safe_to_evict = annotations.get(SAFE_TO_EVICT)
    disposable = {name.strip() for name in annotations.get(DISPOSABLE_VOLUMES, "").split(",")}
    return (
        cost_of(pod) > 0  # Moorage's own costs are all negative.
        or safe_to_evict not in (None, "true")
        or any(annotations.get(key, "false") != "false" for key in DO_NOT_DISRUPT)
        or (safe_to_evict is None and not disposable.issuperset(pod.empty_dirs))
        # A volume may tie a pod to where it is, and its replacement would then never be placed.
        or bool(pod.claims)
    )


def surplus_pods(spread: WorkloadSpread) -> list[Pod]:
    """The pods to move, best first. There are none unless the policy asks and the workload is at rest."""
    policy, cohort, pods = spread.plan.policy, spread.cohort, spread.pods
    if not (isinstance(policy, SpreadPolicy) and policy.rebalance and cohort.kind in MOVABLE_KINDS):
        return []
    if len(pods) != cohort.replicas or not all(pod.node and pod.ready for pod in pods):
        return []
    if len({revision(pod) for pod in pods}) > 1:
        return []

    def excess(pod: Pod) -> int:
        group = spread.group_of.get(pod.node)
        return len(pods) + 1 if group is None else spread.actual[group] - spread.wanted[group]

    movable = [pod for pod in pods if excess(pod) > 0 and not is_spared(pod) and pod.node in spread.group_of]
    movable.sort(key=lambda pod: (len(pod.name), pod.name), reverse=True)  # A StatefulSet's last ordinal.
    return sorted(movable, key=lambda pod: (-excess(pod), cost_of(pod)))


def misplaced(spread: WorkloadSpread) -> int:
    return sum(max(0, count - spread.wanted.get(group or "", 0)) for group, count in spread.actual.items())
