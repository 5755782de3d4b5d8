"""A node's ratios and what its pods have taken."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from moorage.cluster.pinning import exclusive_cpu
from moorage.cluster.pod import Pod
from moorage.cluster.real_size import real_allocatable
from moorage.cluster.rejection import Rejection
from moorage.features.topology.kinds import NODE_REPORTS
from moorage.features.topology.overcommit_records import effective_ratio, is_draining, may_show_more
from moorage.framework.policy import NodeView, cached_by_node

INVALID = "node's overcommit annotations are invalid"


class PodUsage(NamedTuple):
    """What one pod or many use. CPU is in millicores."""

    cpu: int = 0
    exclusive_cpu: int = 0
    """The part of `cpu` that a kubelet with the static policy pins."""
    memory: int = 0


def usage_of(*pods: Pod) -> PodUsage:
    cpu = exclusive = memory = 0
    for pod in pods:
        cpu += pod.requests.get("cpu", 0)
        exclusive += exclusive_cpu(pod) if pod.guaranteed else 0
        memory += pod.requests.get("memory", 0)
    return PodUsage(cpu, exclusive, memory)


def total(usages: Iterable[PodUsage]) -> PodUsage:
    return PodUsage(*map(sum, zip(*usages, strict=True)))


class Supply(NamedTuple):
    """What a node has of CPU or of memory."""

    real: int
    ratio: float
    pinned: bool
    draining: bool
    guarded: bool
    """Whether the scheduler's own check of allocatable is not enough."""


@dataclass(frozen=True)
class NodeUsage:
    cpu: Supply
    memory: Supply
    used: PodUsage


@cached_by_node
def ledger_of(node: NodeView[Any]) -> NodeUsage | Rejection | None:
    """The node's supply and usage, or None if there is nothing to guard."""
    try:
        cpu, memory = _supply(node, "cpu"), _supply(node, "memory")
    except ValueError as error:
        return Rejection(INVALID, str(error))
    return NodeUsage(cpu, memory, usage_of(*node.pods)) if cpu.guarded or memory.guarded else None


def _supply(view: NodeView[Any], resource: str) -> Supply:
    node, report = view.cluster.nodes[view.name], view.cluster.all(NODE_REPORTS).get(view.name)
    pinned, draining = report is not None and report.pins(resource), is_draining(node, resource)
    return Supply(
        real=real_allocatable(node, resource),
        ratio=effective_ratio(node.annotations, resource),
        pinned=pinned,
        draining=draining,
        guarded=draining or (pinned and may_show_more(node, resource)),
    )
