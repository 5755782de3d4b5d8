"""The NUMA policy."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from moorage.cluster.pinning import Pins, pins_of
from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection
from moorage.cluster.scopes import ANY, PodScope
from moorage.cluster.selector import Selector, matches
from moorage.cluster.state import Cluster
from moorage.features.topology import kinds
from moorage.features.topology.numa import reasons
from moorage.features.topology.numa.admission import admits
from moorage.features.topology.numa.failures import recent_failures
from moorage.features.topology.numa.ledger import NumaUsage, current_ledger, exporter_period, report_of
from moorage.features.topology.numa.machine import Machine
from moorage.features.topology.numa.plan import AdmissionPlan, plan_of
from moorage.features.topology.numa.scores import FULL_MARKS, Strategy, score
from moorage.framework.policy import MAX_SCORE, NodeKey, NodePolicy, NodeView

WhenStale = Literal["use", "reject", "ignore"]


class Alignment(NamedTuple):
    """A pod's demand. Answers are cached by it, so it has what depends on the time, in a coarse form."""

    containers: tuple[Pins, ...]
    avoided: frozenset[str] = frozenset()
    """Nodes that have just failed such a pod."""
    newest_stale_heartbeat: int = 0
    period: int = 0


@dataclass(frozen=True, eq=False)
class Numa(NodePolicy[Alignment]):
    name = "numa"
    counts = True
    remedy = "Pin fewer CPUs, memory or devices, let pinned pods end, or add a node with larger NUMA zones."

    weight: float = 1
    audit: bool = False
    strategy: Strategy = "leastAllocated"
    resource_weights: Mapping[str, int] = field(default_factory=dict)
    stale_after: float = 300
    when_stale: WhenStale = "use"
    avoid_for: float = 300
    require_report_on: Selector = ()

    def demand(self, pod: Pod, cluster: Cluster) -> Alignment | None:
        containers = pins_of(pod)
        if not containers:
            return None
        avoided = recent_failures(cluster, self.avoid_for).nodes_to_avoid(containers)
        if not (avoided or self.require_report_on or self._matters_somewhere(containers, cluster)):
            return None
        return Alignment(containers, avoided, self._newest_stale_heartbeat(cluster), exporter_period(cluster))

    def scopes(self, cluster: Cluster) -> list[PodScope]:
        enforced = {*cluster.grouped(kinds.REPORTS_ENFORCING), *cluster.grouped(kinds.TOPOLOGIES_ENFORCING)}
        has_failures = recent_failures(cluster, self.avoid_for).by_pod
        if self.require_report_on or has_failures or kinds.ANY_RESOURCE in enforced:
            enforced = {ANY}
        return [PodScope(pinning=tuple(sorted(enforced)))] if enforced else []

    def concerns(self, cluster: Cluster) -> list[PodScope]:
        """`fewestZones` also scores nodes whose kubelets reject nothing."""
        return [PodScope(pinning=(ANY,))] if self.strategy == "fewestZones" else self.scopes(cluster)

    def charge(self, pod: Pod, cluster: Cluster) -> Alignment | None:
        containers = pins_of(pod)
        return Alignment(containers) if containers else None

    def filter(self, demand: Alignment, node: NodeView[Alignment]) -> Rejection | None:
        if node.name in demand.avoided:
            return reasons.JUST_REFUSED
        ledger = current_ledger(node)
        if self.require_report_on and self._lacks_report(ledger, node):
            return reasons.NO_REPORT
        if ledger is None:
            return None
        report, machine = ledger.report, ledger.machine
        if report.error:
            return Rejection(reasons.INVALID, report.error) if report.requires_alignment else None
        pod = plan_of(machine, demand.containers)
        if pod is None or not _can_fail(machine, pod):
            return None
        if 0 < report.heartbeat <= demand.newest_stale_heartbeat:
            return reasons.stale(report) if self.when_stale == "reject" else None
        held = _plans_of(node.held, machine) if node.held else ()
        if admits(machine, ledger.state, pod, ledger.unlocated, held):
            return None
        return reasons.refusal(ledger, pod, len(held), brief=node.brief)

    def score(self, demand: Alignment, node: NodeView[Alignment]) -> float:
        ledger = current_ledger(node)
        if ledger is None or 0 < ledger.report.heartbeat <= demand.newest_stale_heartbeat:
            return 0
        pod = plan_of(ledger.machine, demand.containers)
        if pod is None:
            return 0
        return (
            score(self.strategy, tuple(self.resource_weights.items()), ledger, pod.steps)
            * MAX_SCORE
            / FULL_MARKS
        )

    def prepare(self, node: NodeView[Alignment]) -> None:
        if report_of(node.cluster, node.name):
            current_ledger(node)

    def node_key(self, demand: Alignment, held: Sequence[Alignment]) -> NodeKey:
        return NodeKey(self._zones_read, demand._replace(containers=()))

    def _zones_read(self, context: Alignment, node: NodeView[Alignment]) -> Hashable:
        ledger = current_ledger(node)
        if (
            node.name in context.avoided
            or self._lacks_report(ledger, node)
            or (ledger and ledger.report.error)
        ):
            return node.name
        if ledger is None:
            return None
        report = ledger.report
        is_stale = 0 < report.heartbeat <= context.newest_stale_heartbeat
        distances = self.strategy == "fewestZones" and tuple(
            (zone.id, *zone.distances.items()) for zone in report.zones
        )
        return ledger.machine, ledger.state, ledger.unlocated, is_stale, distances, report.most_zones

    def _lacks_report(self, ledger: NumaUsage | None, node: NodeView[Alignment]) -> bool:
        is_blank = ledger is None or not (ledger.report.zones or ledger.report.error)
        return is_blank and bool(self.require_report_on) and matches(self.require_report_on, node.labels)

    def _matters_somewhere(self, containers: tuple[Pins, ...], cluster: Cluster) -> bool:
        indexes = [kinds.REPORTS_ENFORCING, kinds.TOPOLOGIES_ENFORCING]
        if self.strategy == "fewestZones":
            indexes += [kinds.REPORTS_ALIGNING, kinds.TOPOLOGIES_ALIGNING]
        resources = {kinds.ANY_RESOURCE, *(name for pins in containers for name, _ in pins.amounts)}
        return any(not resources.isdisjoint(cluster.grouped(index)) for index in indexes)

    def _newest_stale_heartbeat(self, cluster: Cluster) -> int:
        if self.when_stale == "use":
            return 0
        limit = cluster.now - self.stale_after
        return max((each for each in cluster.grouped(kinds.REPORTS_BY_HEARTBEAT) if each < limit), default=0)


def _can_fail(machine: Machine, pod: AdmissionPlan) -> bool:
    """Whether the kubelet could fail this pod, or another one because of the zones that this pod takes."""
    if machine.requires_alignment or (machine.memory and machine.policy == "best-effort"):
        return True
    return any(
        need[each]
        for need, _ in pod.containers
        for each in (machine.cpu, *machine.memory)
        if each is not None
    )


def _plans_of(held: Sequence[Alignment], machine: Machine) -> list[AdmissionPlan]:
    """The held pods that matter to this kubelet, and that are not of a size or shape that it always fails."""
    plans = (plan_of(machine, other.containers) for other in held)
    return [pod for pod in plans if pod and _can_fail(machine, pod) and not reasons.never_fits(machine, pod)]
