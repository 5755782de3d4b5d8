"""The subgroups into which spread divides the nodes for one pod. The pod is offered one, and holds it.

A subgroup is normally a whole group. For a pod that must also spread over zones it is one group's nodes in
one zone, such as `spot@eu-1a`, so that a hold tells which zone its pod is going to.
"""

from dataclasses import dataclass

from moorage.cluster.pod import Pod
from moorage.cluster.pod_rules import HOSTNAME
from moorage.features.spread.plan import Plan

OUTSIDE = ""
"""The nodes that are in no group."""


@dataclass(frozen=True)
class SpreadDemand:
    plan: Plan
    zone_key: str = ""
    """The topology key over which the pod's own rules spread its workload, other than the hostname."""

    @classmethod
    def of(cls, plan: Plan, pod: Pod) -> "SpreadDemand":
        terms = (*(each.term for each in pod.rules.spread), *pod.rules.anti_affinity)
        keys = (term.topology_key for term in terms if term.selects(pod.namespace, pod.labels))
        return cls(plan, next((key for key in keys if key != HOSTNAME), ""))

    def subgroup(self, group: str | None, zone: str) -> str:
        if group is None:
            return OUTSIDE
        return f"{group}@{zone}" if self.zone_key else group

    def group_of(self, subgroup: str) -> str:
        """A subgroup's group, also for a sibling's hold with other zones. No label value has `@`."""
        is_group = any(share.name == subgroup for share in self.plan.shares)
        return subgroup if is_group else subgroup.rpartition("@")[0]

    def zone_of(self, subgroup: str) -> str:
        return subgroup.rpartition("@")[2] if self.zone_key else ""
