"""The spread policy: which groups may take the next pod of a cohort."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection, Unseen
from moorage.cluster.scopes import PodScope
from moorage.cluster.state import Cluster
from moorage.features.spread.demand import SpreadDemand
from moorage.features.spread.gate_choice import GateChoice, unknown_volume
from moorage.features.spread.lookup import Governed, governed_scopes, governing, selecting
from moorage.features.spread.plan import Plan, Reads
from moorage.features.spread.quota import GroupChoice
from moorage.framework.pinned import pinned_group
from moorage.framework.policy import NodeKey, NodeView
from moorage.framework.quota import GroupCounts, Quota, QuotaPolicy


@dataclass(frozen=True)
class Spread(QuotaPolicy[SpreadDemand]):
    name: str = "spread"
    weight: float = 1
    audit: bool = False
    overflow_after: float = 10

    handles_gates = True
    remedy = "Add nodes to the group that lacks pods, change the weights, or set `whenFull: Overflow`."

    def demand(self, pod: Pod, cluster: Cluster) -> SpreadDemand | Rejection | None:
        found = governing(pod, cluster, audit=self.audit)
        if found is None:
            return None
        plan = found.plan if isinstance(found, Governed) else selecting(pod, cluster, audit=self.audit)
        if isinstance(plan, Plan) and not self._decides(pod, plan):
            return None
        if isinstance(found, Unseen):
            return found
        if found.plan.error:
            return Rejection("the pod's spread policy is invalid", f"{found.plan.title}: {found.plan.error}")
        return (unknown_volume(pod, cluster) if pod.gated else None) or SpreadDemand.of(found.plan, pod)

    def _decides(self, pod: Pod, plan: Plan) -> bool:
        """A pod is given its group once. An extender still holds one that missed the gate to a `max`."""
        if not plan.pins_pods:
            return not pod.gated
        return pod.gated or (plan.has_limit and not pinned_group(pod))

    def scopes(self, cluster: Cluster) -> list[PodScope]:
        return governed_scopes(cluster, self.audit)

    def group(self, demand: SpreadDemand, node: NodeView[SpreadDemand]) -> str:
        return demand.subgroup(
            demand.plan.group_of(node.name, node.labels), node.labels.get(demand.zone_key, "")
        )

    def node_key(self, demand: SpreadDemand, held: Sequence[SpreadDemand]) -> NodeKey:
        keys, names = demand.plan.reads()
        return NodeKey(_labels_read, Reads((*keys, demand.zone_key), names))

    def quota(self, demand: SpreadDemand, pod: Pod, counts: GroupCounts) -> Quota:
        found = governing(pod, counts.cluster, audit=self.audit)
        assert isinstance(found, Governed)
        choice = (GateChoice if pod.gated else GroupChoice)(demand, pod, found.cohort, counts)
        return choice.quota(demand.plan.overflow_after(self.overflow_after))


def _labels_read(reads: Reads, node: NodeView[SpreadDemand]) -> Hashable:
    return node.name if node.name in reads.names else tuple(map(node.labels.get, reads.keys))
