"""What is free in each of a node's zones: its report, set against the pods that are really there."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from moorage.cluster.pinning import Pins
from moorage.cluster.state import Cluster
from moorage.features.topology.kinds import NODE_REPORTS, RESOURCE_TOPOLOGIES
from moorage.features.topology.numa.admission import likely_state
from moorage.features.topology.numa.init_containers import Leftover, leftovers
from moorage.features.topology.numa.kubelet.admit import cpus_in
from moorage.features.topology.numa.machine import Machine, NodeState, Zones, machine_of, vector
from moorage.features.topology.numa.memory_groups import with_memory_groups
from moorage.features.topology.numa.plan import AdmissionPlan, plan_of
from moorage.features.topology.numa.usage import EXPORTER_SECONDS, usage_by_amount, usage_by_name
from moorage.features.topology.report import Report, Zone
from moorage.framework.policy import NodeView, cached_by_node


@dataclass(frozen=True)
class NumaUsage:
    report: Report
    machine: Machine
    state: NodeState
    """What is free beside all that is known to be in a certain zone."""
    unlocated: tuple[AdmissionPlan, ...]
    """What is pinned in unknown zones: first by init containers, then by the pods that the report lacks."""
    unreported_pods: int

    @cached_property
    def likely(self) -> NodeState:
        """The state with `unlocated` where the kubelet most likely put it. Scores and displays use it."""
        return likely_state(self.machine, self.state, self.unlocated)


def report_of(cluster: Cluster, node: str) -> Report | None:
    """The CustomNodeResource, unless only the NodeResourceTopology has zones under a stated policy."""
    first, second = cluster.all(NODE_REPORTS).get(node), cluster.all(RESOURCE_TOPOLOGIES).get(node)
    if first and second and not (first.zones or first.error):
        return second
    if first and second and first.policy == "none" and (second.policy != "none" or not first.enforced()):
        return second
    return first or second


def exporter_period(cluster: Cluster) -> int:
    """A coarse clock, which stands still if no report depends on the time."""
    return int(cluster.now // EXPORTER_SECONDS) if cluster.all(RESOURCE_TOPOLOGIES) else 0


def current_ledger(node: NodeView[Any]) -> NumaUsage | None:
    """The node's NUMA usage, or None without a report. It lasts until an exporter's period ends."""
    return _ledger(node, exporter_period(node.cluster))


@cached_by_node
def _ledger(node: NodeView[Any], period: int) -> NumaUsage | None:
    report = report_of(node.cluster, node.name)
    if report is None:
        return None
    machine = machine_of(report, node.cluster.nodes[node.name])
    usage = (
        usage_by_name(report, node.pods)
        if report.names_pods
        else usage_by_amount(report, machine, node, period)
    )
    free = tuple(
        tuple(max(0, zone.allocatable.get(name, 0) - taken.get(name, 0)) for name in machine.resources)
        for zone, taken in zip(report.zones, usage.amounts, strict=True)
    )
    state = with_memory_groups(report, machine, usage, free)
    if machine.cpu is not None and machine.threads_per_core > 1:
        state = _with_cores(machine, state, (_free_threads(zone, usage.consumers) for zone in report.zones))
    of_inits = [each for pod in usage.reported for each in leftovers(report, machine, state, pod)]
    for leftover in of_inits:
        state = _less(machine, state, leftover)
    unlocated = [
        plan_of(machine, (Pins(tuple(amounts.items())),)) for amounts, zone in of_inits if zone is None
    ]
    unreported = list(filter(None, (plan_of(machine, containers) for containers in usage.unreported)))
    return NumaUsage(report, machine, state, (*filter(None, unlocated), *unreported), len(unreported))


def _free_threads(zone: Zone, consumers: Set[str]) -> list[int]:
    taken = {cpu for consumer, held in zone.assignments.items() if consumer in consumers for cpu in held.cpus}
    return [sum([cpu not in taken for cpu in core]) for core in zone.cores]


def _with_cores(machine: Machine, state: NodeState, threads: Iterable[Iterable[int]]) -> NodeState:
    """The amounts decide how many CPUs are free. Threads beyond that are dropped, from split cores first."""
    zones = []
    for free, cores in zip(state.free, map(list, threads), strict=True):
        excess = sum(cores) - cpus_in(machine, free)
        for core in sorted(range(len(cores)), key=cores.__getitem__) if excess > 0 else ():
            cores[core], excess = max(0, cores[core] - excess), max(0, excess - cores[core])
        zones.append((*filter(None, cores), *[1] * -excess))
    return state._replace(cores=tuple(zones))


def _less(machine: Machine, state: NodeState, leftover: Leftover) -> NodeState:
    if leftover.zone is None:
        return state
    taken = vector(machine.resources, leftover.amounts)
    free: Zones = tuple(
        tuple(max(0, left - gone) for left, gone in zip(zone, taken, strict=True))
        if number == leftover.zone
        else zone
        for number, zone in enumerate(state.free)
    )
    state = state._replace(free=free)
    return _with_cores(machine, state, state.cores) if state.cores else state
