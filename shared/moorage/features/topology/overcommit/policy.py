"""The overcommit policies. The webhook makes the room; these refuse what the machine could not honour."""

from collections.abc import Sequence
from dataclasses import dataclass

from moorage.cluster.pod import Pod
from moorage.cluster.quantity import show_amount
from moorage.cluster.rejection import Rejection
from moorage.cluster.scopes import PodScope
from moorage.cluster.state import Cluster
from moorage.features.topology.kinds import IRREGULAR, OVERCOMMITTED_NODES, REPORTS_PINNING
from moorage.features.topology.overcommit.ledger import (
    NodeUsage,
    PodUsage,
    Supply,
    ledger_of,
    total,
    usage_of,
)
from moorage.features.topology.overcommit_records import scale
from moorage.framework.policy import NodeKey, NodePolicy, NodeView

TOO_LITTLE_CPU = "node has too little CPU at its overcommit ratio"
TOO_LITTLE_MEMORY = "node has too little memory at its overcommit ratio"
PINNED_MEMORY = "node overcommits memory that its kubelet pins"

_LEDGER = NodeKey(lambda _, node: ledger_of(node))


class _ByLedger(NodePolicy[PodUsage]):
    """Reads nothing of a node but its ledger."""

    def node_key(self, demand: PodUsage, held: Sequence[PodUsage]) -> NodeKey:
        return _LEDGER

    def prepare(self, node: NodeView[PodUsage]) -> None:
        if node.cluster.grouped(OVERCOMMITTED_NODES):
            ledger_of(node)


@dataclass(frozen=True)
class Overcommit(_ByLedger):
    """Keeps what a kubelet pins physical."""

    name = "overcommit"
    counts = True
    remedy = "Request less CPU, add a node, or set the memory ratio to 1 where the kubelet pins memory."

    audit: bool = False

    def demand(self, pod: Pod, cluster: Cluster) -> PodUsage | None:
        return usage_of(pod) if pod.requests.get("cpu") and _overcommits_what_is_pinned(cluster) else None

    def scopes(self, cluster: Cluster) -> list[PodScope]:
        return [PodScope(requesting=("cpu",))] if _overcommits_what_is_pinned(cluster) else []

    def charge(self, pod: Pod, cluster: Cluster) -> PodUsage | None:
        usage = usage_of(pod)
        return usage if any(usage) else None

    def filter(self, demand: PodUsage, node: NodeView[PodUsage]) -> Rejection | None:
        ledger = ledger_of(node)
        return _check(demand, ledger, node.held) if isinstance(ledger, NodeUsage) else None


@dataclass(frozen=True)
class OvercommitRatio(_ByLedger):
    """Guards nodes that are draining or have an invalid ratio.

    It does not count, or one such node would make every pod in the cluster take a hold.
    """

    name = "overcommit-ratio"
    remedy = "Let the node drain, raise its overcommit ratio, or correct its overcommit annotations."

    audit: bool = False

    def demand(self, pod: Pod, cluster: Cluster) -> PodUsage | None:
        if IRREGULAR not in cluster.grouped(OVERCOMMITTED_NODES):
            return None
        usage = usage_of(pod)
        return usage if any(usage) else None

    def scopes(self, cluster: Cluster) -> list[PodScope]:
        return (
            [PodScope(requesting=("cpu", "memory"))]
            if IRREGULAR in cluster.grouped(OVERCOMMITTED_NODES)
            else []
        )

    def filter(self, demand: PodUsage, node: NodeView[PodUsage]) -> Rejection | None:
        ledger = ledger_of(node)
        if not isinstance(ledger, NodeUsage):
            return ledger if demand.cpu else None
        return _check(demand, ledger, ()) if ledger.cpu.draining or ledger.memory.draining else None


def _overcommits_what_is_pinned(cluster: Cluster) -> bool:
    """Whether some node overcommits a resource that its kubelet also pins."""
    pinning = cluster.grouped(REPORTS_PINNING)
    return any(
        resource in pinning and not nodes.keys().isdisjoint(pinning[resource].keys())
        for resource, nodes in cluster.grouped(OVERCOMMITTED_NODES).items()
    )


def _check(pod: PodUsage, ledger: NodeUsage, held: Sequence[PodUsage]) -> Rejection | None:
    if pod.cpu and ledger.memory.pinned and ledger.memory.ratio > 1:
        return Rejection(PINNED_MEMORY, f"the memory ratio is {ledger.memory.ratio:g}, and must be 1")
    used = total((ledger.used, *held)) if held else ledger.used
    return _check_cpu(pod, ledger.cpu, used) or _check_memory(pod, ledger.memory, used)


def _check_cpu(pod: PodUsage, cpu: Supply, used: PodUsage) -> Rejection | None:
    """A pinned CPU leaves the shared pool, and so takes `ratio` overcommitted ones with it."""
    if not (pod.cpu and cpu.guarded):
        return None
    pinned, to_pin = (used.exclusive_cpu, pod.exclusive_cpu) if cpu.pinned else (0, 0)
    free = scale(cpu.real - pinned, cpu.ratio) - (used.cpu - pinned)
    need = scale(to_pin, cpu.ratio) + pod.cpu - to_pin
    if need <= free:
        return None
    own = f" to pin {show_amount('cpu', to_pin)}" if to_pin else ""
    return Rejection(
        TOO_LITTLE_CPU, f"{_numbers('cpu', need, own, free, cpu)}, {show_amount('cpu', pinned)} pinned"
    )


def _check_memory(pod: PodUsage, memory: Supply, used: PodUsage) -> Rejection | None:
    free = scale(memory.real, memory.ratio) - used.memory
    if not (pod.memory and memory.draining) or pod.memory <= free:
        return None
    return Rejection(TOO_LITTLE_MEMORY, _numbers("memory", pod.memory, "", free, memory))


def _numbers(resource: str, need: int, purpose: str, free: int, supply: Supply) -> str:
    return (
        f"needs {show_amount(resource, need)}{purpose}, and {show_amount(resource, max(0, free))} is free"
        f" at ratio {supply.ratio:g}; the machine has {show_amount(resource, supply.real)}"
    )
