"""Reads the kubelet's checkpoints. Unlike the pod-resources API, they show what init containers hold."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from moorage_agent.kubelet_config import STATE_FILES
from moorage_agent.messages import Device, Holdings, MemoryBlock
from moorage_agent.sysfs import parse_id_list

DEVICE_CHECKPOINT = "kubelet_internal_checkpoint"


@dataclass(frozen=True)
class Checkpoints:
    managers: Mapping[str, Mapping[str, Holdings]] = field(default_factory=dict)
    """What each pod holds, by UID, under each of `cpu`, `devices` and `memory` that has a checkpoint."""

    def complete(self, uid: str, listed: Holdings) -> Holdings:
        """What the pod holds, its init containers included."""
        cpu, devices, memory = (self.managers.get(name, {}).get(uid, Holdings()) for name in _PARSERS)
        known = {(device.resource, device.id): device for device in (*devices.devices, *listed.devices)}
        return Holdings(listed.cpus | cpu.cpus, memory.memory or listed.memory, tuple(sorted(known.values())))


def read_checkpoints(directories: Sequence[Path]) -> Checkpoints:
    """A checkpoint that is missing or in an unknown format is left out. An agent in a pod sees none."""
    managers: dict[str, dict[str, Holdings]] = {}
    for manager, parse in _PARSERS.items():
        for directory in directories:
            with suppress(OSError, ValueError, msgspec.DecodeError):
                managers[manager] = dict(
                    parse((directory / STATE_FILES.get(manager, DEVICE_CHECKPOINT)).read_bytes())
                )
                break
    return Checkpoints(managers)


class _CpuState(msgspec.Struct, rename="camel"):
    default_cpu_set: str
    entries: dict[str, dict[str, str]] | None = None


def _cpus(raw: bytes) -> Iterator[tuple[str, Holdings]]:
    for uid, containers in (msgspec.json.decode(raw, type=_CpuState).entries or {}).items():
        yield uid, Holdings(cpus=frozenset().union(*map(parse_id_list, containers.values())))


class _Block(msgspec.Struct, rename="camel"):
    numa_affinity: list[int]
    type: str
    size: int


class _MemoryState(msgspec.Struct, rename="camel"):
    machine_state: msgspec.Raw
    entries: dict[str, dict[str, list[_Block]]] | None = None


def _memory(raw: bytes) -> Iterator[tuple[str, Holdings]]:
    """The kubelet shrinks an init container's block by what later containers reuse, so sizes add up."""
    for uid, containers in (msgspec.json.decode(raw, type=_MemoryState).entries or {}).items():
        blocks = (block for each in containers.values() for block in each if block.size)
        found = (MemoryBlock(each.type, each.size, tuple(sorted(each.numa_affinity))) for each in blocks)
        yield uid, Holdings(memory=tuple(sorted(found)))


class _DeviceEntry(msgspec.Struct):
    uid: str = msgspec.field(name="PodUID")
    resource: str = msgspec.field(name="ResourceName")
    ids_by_node: dict[int, list[str]] = msgspec.field(name="DeviceIDs")
    """The key -1 holds the devices without a NUMA node."""


class _DeviceData(msgspec.Struct, rename="pascal"):
    pod_device_entries: list[_DeviceEntry] | None


class _DeviceState(msgspec.Struct, rename="pascal"):
    data: _DeviceData


def _devices(raw: bytes) -> Iterator[tuple[str, Holdings]]:
    pods: dict[str, dict[tuple[str, str], set[int]]] = {}
    for entry in msgspec.json.decode(raw, type=_DeviceState).data.pod_device_entries or ():
        for node, ids in entry.ids_by_node.items():
            for device in ids:
                pods.setdefault(entry.uid, {}).setdefault((entry.resource, device), set()).add(node)
    for uid, devices in pods.items():
        found = (Device(*device, tuple(sorted(nodes - {-1}))) for device, nodes in devices.items())
        yield uid, Holdings(devices=tuple(sorted(found)))


_PARSERS: dict[str, Callable[[bytes], Iterator[tuple[str, Holdings]]]] = {
    "cpu": _cpus,
    "devices": _devices,
    "memory": _memory,
}
