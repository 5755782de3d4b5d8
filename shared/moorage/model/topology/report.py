"""What a node's reporter says about its NUMA zones, from a CustomNodeResource or a NodeResourceTopology."""

from typing import Literal

from msgspec import field

from moorage.model.policy_object import PolicyObject
from moorage.model.quantity import Resources
from moorage.model.record import Record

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
"""As a CustomNodeResource has them."""

PINNING = {"cpu": "static", "memory": "Static"}
"""The policy under which each of the kubelet's two managers pins."""


def is_memory(resource: str) -> bool:
    """Whether the kubelet's memory manager handles it."""
    return resource == "memory" or resource.startswith("hugepages-")


class Zone(Record, frozen=True):
    """One NUMA node."""

    id: int
    capacity: Resources = field(default_factory=dict)
    allocatable: Resources = field(default_factory=dict)
    consumers: dict[str, Resources] = field(default_factory=dict)
    """By `namespace/name/uid`. The UID is empty for a pod that the API server does not know."""
    used: Resources = field(default_factory=dict)
    """By pods that the report does not name."""
    distances: dict[int, int] = field(default_factory=dict)


class Report(PolicyObject, frozen=True):
    """Named after its node. With an `error` it has no zones."""

    policy: TopologyPolicy = "none"
    scope: Scope = "container"
    zones: tuple[Zone, ...] = ()
    """By rising ID."""
    most_zones: int = 8
    names_pods: bool = True
    written: int = 0
    """If it names no pods: the Unix time of its last write, or 0 if that is unknown."""
    heartbeat: int = 0
    """The Unix time at which Moorage's agent last vouched for it. Other reporters leave it 0."""
    reporter_error: str = ""
    """Why the agent's latest reading failed."""
    managers: dict[str, str] = field(default_factory=dict)
    """The kubelet's policies for `cpu` and `memory`, where they are known."""
    guaranteed_cpus: int = 0
    measured_ratios: dict[str, str] = field(default_factory=dict)

    @property
    def rejects(self) -> bool:
        """Whether the kubelet fails a pod that it cannot align."""
        return self.policy in ("restricted", "single-numa-node")

    def pins(self, resource: str) -> bool:
        """Whether the manager of `cpu` or `memory` is known to pin."""
        return self.managers.get(resource) == PINNING[resource]

    def aligned(self) -> list[str]:
        """The resources that the kubelet aligns. A manager of unknown policy is taken to pin."""
        listed = {name for zone in self.zones for name in zone.allocatable}
        return sorted(name for name in listed if self._is_aligned(name))

    def _is_aligned(self, resource: str) -> bool:
        if resource != "cpu" and not is_memory(resource):
            return "/" in resource
        manager = "cpu" if resource == "cpu" else "memory"
        if manager in self.managers:
            return self.pins(manager)
        # Reporters show a manager that is off as nothing allocatable.
        return any(zone.allocatable.get(resource) for zone in self.zones)
