"""What a node's reporter says about its NUMA zones, from a CustomNodeResource or a NodeResourceTopology."""

from typing import Literal

from msgspec import field

from moorage.cluster.policy_object import PolicyObject
from moorage.cluster.quantity import Resources, is_memory
from moorage.cluster.record import Record

TopologyPolicy = Literal["none", "best-effort", "restricted", "single-numa-node"]
Scope = Literal["container", "pod"]

POLICY_NAMES: dict[str, tuple[TopologyPolicy, Scope]] = {
    "BestEffortContainerLevel": ("best-effort", "container"),
    "BestEffortPodLevel": ("best-effort", "pod"),
    "RestrictedContainerLevel": ("restricted", "container"),
    "RestrictedPodLevel": ("restricted", "pod"),
    "SingleNUMANodeContainerLevel": ("single-numa-node", "container"),
    "SingleNUMANodePodLevel": ("single-numa-node", "pod"),
}
"""The topology policy and scope that each name in a CustomNodeResource stands for."""

PINNING = {"cpu": "static", "memory": "Static"}
"""The policy under which each of the kubelet's two managers pins."""


class Assignment(Record, frozen=True):
    """What a consumer holds in one zone, where its amounts do not tell enough."""

    cpus: tuple[int, ...] = ()
    """The IDs of its CPUs, on a machine with several threads per core."""
    memory: Resources = field(default_factory=dict)
    """This zone's part of its memory, if that spans zones. Its amounts count such memory in full."""


class Zone(Record, frozen=True):
    """One NUMA node."""

    id: int
    capacity: Resources = field(default_factory=dict)
    allocatable: Resources = field(default_factory=dict)
    consumers: dict[str, Resources] = field(default_factory=dict)
    """What each pod uses, by `namespace/name/uid`. The UID is empty if the API server lacks the pod."""
    used: Resources = field(default_factory=dict)
    """What is used by pods that the report does not name."""
    distances: dict[int, int] = field(default_factory=dict)
    socket: str = ""
    """The name of its Socket zone, if the report has one."""
    cores: tuple[tuple[int, ...], ...] = ()
    """The allocatable CPUs of each core, on a machine with several threads per core."""
    assignments: dict[str, Assignment] = field(default_factory=dict)
    """The exact CPUs and devices of each consumer."""
    memory_group: tuple[int, ...] = ()
    """The IDs of the zones that its pinned memory is spread over, if they are several."""


class Report(PolicyObject, frozen=True):
    """Named after its node. With an `error` it has no zones."""

    policy: TopologyPolicy = "none"
    scope: Scope = "container"
    zones: tuple[Zone, ...] = ()
    """The zones, by rising ID."""
    most_zones: int = 8
    names_pods: bool = True
    written: int = 0
    """The Unix time of the last write to a report that names no pods, or 0 if that is unknown."""
    heartbeat: int = 0
    """The Unix time at which Moorage's agent last vouched for it. Other reporters leave it 0."""
    reporter_error: str = ""
    """Why the agent's latest reading failed."""
    managers: dict[str, str] = field(default_factory=dict)
    """The kubelet's policies for `cpu` and `memory`, where they are known."""
    guaranteed_cpus: int = 0
    measured_ratios: dict[str, str] = field(default_factory=dict)
    threads_per_core: int = 0
    """The number of threads in a core. If it is 0, the zones have no cores, assignments or memory groups."""
    policy_options: tuple[str, ...] = ()
    """The options of the CPU manager and the topology manager that are turned on."""
    checkpoints: tuple[str, ...] = ()
    """Those of `cpu`, `devices` and `memory` whose figures include what init containers hold."""

    @property
    def requires_alignment(self) -> bool:
        """Whether the kubelet fails a pod that it cannot align."""
        return self.policy in ("restricted", "single-numa-node")

    def pins(self, resource: str) -> bool:
        """Whether the manager of `cpu` or `memory` is known to pin."""
        return self.managers.get(resource) == PINNING[resource]

    def aligned(self) -> list[str]:
        """The resources that the kubelet aligns. A manager of unknown policy is taken to pin."""
        listed = {name for zone in self.zones for name in zone.allocatable}
        return sorted(name for name in listed if self._is_aligned(name))

    def enforced(self) -> list[str]:
        """The resources for which the kubelet can fail a pod that fits the node's totals.

        Under `none` and `best-effort` only the CPU manager and the memory manager fail pods. Many reporters
        list resources that nothing pins, so there the report has to name the manager or show the resource
        in use. Devices matter only through the hint that `best-effort` gives to the memory manager.
        """
        aligned = self.aligned()
        if self.requires_alignment:
            return aligned
        in_use = {name for zone in self.zones for name in zone.used}
        if self.pins("memory") or "memory" in in_use:
            return [name for name in aligned if self.policy == "best-effort" or "/" not in name]
        return ["cpu"] if "cpu" in aligned and (self.pins("cpu") or "cpu" in in_use) else []

    def _is_aligned(self, resource: str) -> bool:
        if resource != "cpu" and not is_memory(resource):
            return "/" in resource
        manager = "cpu" if resource == "cpu" else "memory"
        if manager in self.managers:
            return self.pins(manager)
        # Reporters show a manager that is off as nothing allocatable.
        return any(zone.allocatable.get(resource) for zone in self.zones)
