"""NodeResourceTopology. One that cannot be read still gives a record, which says why."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from moorage.cluster.quantity import Quantity
from moorage.cluster.reading.meta import Identity, Part
from moorage.cluster.timestamp import unix_time
from moorage.features.topology.reading.zones import (
    MAX_ZONES,
    Attribute,
    amounts,
    named_policy,
    report_with,
    zone_id,
)
from moorage.features.topology.report import POLICY_NAMES, Report, Scope, TopologyPolicy, Zone

ZONE_PREFIX = "node-"


class ManagedFields(Part, frozen=True):
    time: str | None = None
    fields_v1: dict[str, msgspec.Raw] | None = None


class ManagedMetadata(Identity, frozen=True):
    managed_fields: list[ManagedFields] | None = None


class ZoneResource(Part, frozen=True):
    name: str
    capacity: Quantity
    allocatable: Quantity
    available: Quantity


class Cost(Part, frozen=True):
    name: str
    value: int


class FlatZone(Part, frozen=True):
    name: str
    type: str
    resources: list[ZoneResource] | None = None
    costs: list[Cost] | None = None


class ResourceTopologyObject(Part, frozen=True):
    metadata: ManagedMetadata
    attributes: list[Attribute] | None = None
    topology_policies: list[str] | None = None
    zones: msgspec.Raw = msgspec.Raw(b"null")


def reduce_resource_topology(raw: bytes | msgspec.Raw) -> Report:
    found = msgspec.json.decode(raw, type=ResourceTopologyObject)
    attributes = {each.name: each.value for each in found.attributes or ()}
    policy, scope = _policy(attributes, found.topology_policies or [""])
    most = attributes.get("topologyManagerMaxNUMANodes", "")
    writes = [each for each in found.metadata.managed_fields or () if "f:zones" in (each.fields_v1 or ())]
    return replace(
        report_with(found.metadata, policy, scope, _zones(found.zones)),
        most_zones=min(max(int(most), 1), MAX_ZONES) if most.isdecimal() and len(most) < 10 else 8,
        names_pods=False,
        written=max((unix_time(each.time or "") for each in writes), default=0),
    )


def _policy(attributes: dict[str, str], deprecated: list[str]) -> tuple[TopologyPolicy, Scope]:
    policy, scope = named_policy(deprecated[0])
    if given := attributes.get("topologyManagerPolicy"):
        policy = next((known for known, _ in POLICY_NAMES.values() if known == given), "none")
    return policy, "pod" if attributes.get("topologyManagerScope", scope) == "pod" else "container"


def _zones(raw: msgspec.Raw) -> Iterator[Zone]:
    for zone in msgspec.json.decode(raw, type=list[FlatZone] | None) or ():
        if zone.type == "Node":
            yield _zone(zone)


def _zone(zone: FlatZone) -> Zone:
    stocks = zone.resources or ()
    allocatable = amounts({each.name: each.allocatable for each in stocks}, zone.name)
    available = amounts({each.name: each.available for each in stocks}, zone.name)
    return Zone(
        id=zone_id(zone.name.removeprefix(ZONE_PREFIX)),
        capacity=amounts({each.name: each.capacity for each in stocks}, zone.name),
        allocatable=allocatable,
        used={
            name: total - available[name] for name, total in allocatable.items() if total > available[name]
        },
        distances={
            int(to): cost.value
            for cost in zone.costs or ()
            if (to := cost.name.removeprefix(ZONE_PREFIX)).isdecimal()
        },
    )
