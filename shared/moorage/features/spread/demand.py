"""The parts into which spread divides the nodes for one pod. The pod is offered one part, and holds it.

A part is normally a group. For a pod that must also spread over zones it is one group's nodes in one
zone, such as `spot@eu-1a`, so that a hold tells which zone its pod is going to.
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

    def pool(self, group: str | None, zone: str) -> str:
        if group is None:
            return OUTSIDE
        return f"{group}@{zone}" if self.zone_key else group

    def group_of(self, pool: str) -> str:
        """Also for the hold of a sibling whose revision has other rules. No label value contains `@`."""
        is_group = any(share.name == pool for share in self.plan.shares)
        return pool if is_group else pool.rpartition("@")[0]

    def zone_of(self, pool: str) -> str:
        return pool.rpartition("@")[2] if self.zone_key else ""
