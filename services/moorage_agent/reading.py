"""One reading of the node, and the check that it is complete."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from moorage.cluster.quantity import is_memory
from moorage.features.topology.report import PINNING
from moorage_agent.assignments import read_checkpoints
from moorage_agent.devices import KnownDevices
from moorage_agent.kubelet_config import KubeletConfig, read_managers
from moorage_agent.messages import Device, Holdings, Listing
from moorage_agent.pods import PodsByName, consumers_of
from moorage_agent.settings import ReadingError
from moorage_agent.sysfs import NumaNode, read_numa_nodes


@dataclass(frozen=True)
class Reading:
    nodes: Sequence[NumaNode]
    allocatable: Holdings
    consumers: Mapping[str, Holdings]
    managers: Mapping[str, str]
    topology_policy: str | None = None
    """The kubelet's policy, or None if the agent does not report it."""
    policy_options: Sequence[str] = ()
    checkpoints: Sequence[str] = ()
    """The managers whose checkpoints went into `consumers`."""
    unhealthy_devices: Sequence[Device] = ()

    @property
    def threads_per_core(self) -> int:
        """The kubelet rounds down, so a machine on which only some cores have two threads counts as 1."""
        return sum(len(node.cpus) for node in self.nodes) // sum(len(node.cores) for node in self.nodes)

    def pins(self, resource: str) -> bool:
        return self.managers[resource] == PINNING[resource]


class NodeReader:
    """Joins the kubelet's replies with sysfs, the checkpoints and the devices that earlier readings saw."""

    def __init__(self, sysfs: Path, checkpoint_directories: Sequence[Path]) -> None:
        self._sysfs = sysfs
        self._directories = checkpoint_directories
        self._devices = KnownDevices()

    def read(
        self, allocatable: Holdings, listing: Listing, pods: PodsByName, config: KubeletConfig | None
    ) -> Reading:
        """`config` is None if the topology policy is not reported. Raises ReadingError."""
        checkpoints = read_checkpoints(self._directories)
        consumers = consumers_of(listing, pods, checkpoints)
        held = (device for holdings in consumers.values() for device in holdings.devices)
        return Reading(
            nodes=read_numa_nodes(self._sysfs),
            allocatable=allocatable,
            consumers=consumers,
            managers=read_managers(self._directories, allocatable, config),
            topology_policy=config.topology_policy if config else None,
            policy_options=config.policy_options if config else (),
            checkpoints=list(checkpoints.managers),
            unhealthy_devices=self._devices.unhealthy(allocatable.devices, held),
        )


def validate(reading: Reading, required: Iterable[str]) -> None:
    """Raises ReadingError if the kubelet has yet to offer something that it should."""
    offered = {each.resource for each in reading.allocatable.memory}
    offered |= {each.resource for each in reading.allocatable.devices} | (
        {"cpu"} if reading.allocatable.cpus else set()
    )
    for resource in required:
        manager = "memory" if is_memory(resource) else resource
        if resource not in offered and (manager not in PINNING or reading.pins(manager)):
            raise ReadingError(
                f"the kubelet has no allocatable {resource}, which --need-validation-resources names"
            )
    pinnable = reading.allocatable.cpus.union(*(holdings.cpus for holdings in reading.consumers.values()))
    if unknown := pinnable.difference(*(node.cpus for node in reading.nodes)):
        raise ReadingError(
            f"the kubelet names CPU {min(unknown)}, which is in none of the NUMA nodes in sysfs"
        )
