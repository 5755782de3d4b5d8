"""Katalyst's CustomNodeResource. One that cannot be read still gives a record, which says why."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from moorage.cluster.quantity import Quantity, Resources, add
from moorage.cluster.reading.meta import Metadata, Part
from moorage.cluster.real_size import OVERCOMMITTED
from moorage.cluster.timestamp import unix_time
from moorage.features.topology import keys
from moorage.features.topology.reading.zones import Attribute, amounts, named_policy, report_with, zone_id
from moorage.features.topology.report import Assignment, Report, Zone

T = TypeVar("T")


class Totals(Part, frozen=True):
    capacity: dict[str, Quantity] | None = None
    allocatable: dict[str, Quantity] | None = None


class ZoneAllocation(Part, frozen=True):
    consumer: str
    requests: dict[str, Quantity] | None = None


class TreeZone(Part, frozen=True):
    type: str = ""
    name: str | int = ""
    resources: Totals | None = None
    attributes: list[Attribute] | None = None
    allocations: list[ZoneAllocation] | None = None
    children: "list[TreeZone] | None" = None


class NodeReportStatus(Part, frozen=True):
    topology_policy: str | None = None
    topology_zone: msgspec.Raw = msgspec.Raw(b"null")


class NodeReportObject(Part, frozen=True):
    metadata: Metadata
    status: NodeReportStatus | None = None


def reduce_node_report(raw: bytes | msgspec.Raw) -> Report:
    found = msgspec.json.decode(raw, type=NodeReportObject)
    status, annotations = found.status or NodeReportStatus(), found.metadata.annotations or {}
    policy, scope = named_policy(status.topology_policy or "")
    heartbeat = annotations.get(keys.HEARTBEAT)

    def count(key: str) -> int:
        text = annotations.get(key, "")
        return int(text) if text.isdecimal() and len(text) < 7 else 0

    def names(key: str) -> tuple[str, ...]:
        return tuple(filter(None, annotations.get(key, "").split(",")))

    def by_resource(key: str) -> dict[str, str]:
        return {
            name: annotations[key.format(name)] for name in OVERCOMMITTED if key.format(name) in annotations
        }

    return replace(
        report_with(found.metadata, policy, scope, _zones(status, heartbeat)),
        heartbeat=unix_time(heartbeat or ""),
        reporter_error=annotations.get(keys.REPORT_ERROR, ""),
        managers=by_resource(keys.MANAGER),
        guaranteed_cpus=count(keys.GUARANTEED_CPUS),
        measured_ratios=by_resource(keys.RATIO),
        threads_per_core=count(keys.THREADS_PER_CORE),
        policy_options=names(keys.POLICY_OPTIONS),
        checkpoints=names(keys.CHECKPOINTS),
    )


def _zones(status: NodeReportStatus, heartbeat: str | None) -> Iterator[Zone]:
    if heartbeat is not None and unix_time(heartbeat) <= 0:
        raise ValueError(f"{keys.HEARTBEAT}: {heartbeat[:40]!r} is not a time")
    yield from _numa_zones(msgspec.json.decode(status.topology_zone, type=list[TreeZone] | None) or ())


def _numa_zones(tree: Sequence[TreeZone], socket: str = "") -> Iterator[Zone]:
    """A device's own zone is not read: the device is counted on its NUMA zone too."""
    for zone in tree:
        if zone.type == "Numa":
            yield _zone(zone, socket)
        else:
            yield from _numa_zones(zone.children or (), str(zone.name) if zone.type == "Socket" else socket)


def _zone(zone: TreeZone, socket: str) -> Zone:
    name, totals = str(zone.name), zone.resources or Totals()
    allocatable = amounts(totals.allocatable, name)
    consumers: dict[str, Resources] = {}
    for each in zone.allocations or ():
        if each.consumer.count("/") != 2:
            raise ValueError(f"zone {name}: consumer {each.consumer[:80]!r} is not namespace/name/uid")
        consumers[each.consumer] = add(consumers.get(each.consumer, {}), amounts(each.requests, name))
    attributes = {each.name: each.value for each in zone.attributes or ()}

    def decoded(key: str, kind: type[T], default: T) -> T:
        try:
            return msgspec.json.decode(attributes[key], type=kind) if key in attributes else default
        except msgspec.DecodeError as error:
            raise ValueError(f"zone {name}: {key}: {error}") from None

    return Zone(
        id=zone_id(name),
        capacity=allocatable | amounts(totals.capacity, name),
        allocatable=allocatable,
        consumers=consumers,
        distances=_distances(attributes),
        socket=socket,
        cores=decoded(keys.CORES, tuple[tuple[int, ...], ...], ()),
        assignments=decoded(keys.ASSIGNMENTS, dict[str, Assignment], {}),
        memory_group=decoded(keys.MEMORY_GROUP, tuple[int, ...], ()),
    )


def _distances(attributes: Mapping[str, str]) -> dict[int, int]:
    text = attributes.get(keys.DISTANCES, "")
    pairs = (pair.partition("=") for pair in text.split(","))
    return {int(to): int(distance) for to, _, distance in pairs if to.isdecimal() and distance.isdecimal()}
