"""What the two kinds of topology report share."""

from collections.abc import Iterable, Iterator, Mapping

from moorage.cluster.quantity import Quantity, Resources, amount
from moorage.cluster.reading.meta import MALFORMED, Identity, Part
from moorage.documents import describe
from moorage.features.topology.report import POLICY_NAMES, Report, Scope, TopologyPolicy, Zone

MAX_ZONES = 64
"""The kubelet keeps a set of NUMA nodes in 64 bits."""
MAX_CPUS = 8192
"""Linux supports no more, and the filter keeps a record of each core."""


class Attribute(Part, frozen=True):
    name: str
    value: str


def named_policy(name: str) -> tuple[TopologyPolicy, Scope]:
    """Older reporters leave out the scope. A policy that a stock kubelet lacks aligns nothing."""
    return POLICY_NAMES.get(name) or POLICY_NAMES.get(f"{name}ContainerLevel", ("none", "container"))


def zone_id(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 5):
        raise ValueError(f"{text[:40]!r} is not the number of a NUMA node")
    return int(text)


def amounts(quantities: Mapping[str, Quantity] | None, zone: str) -> Resources:
    """Parse a zone's quantities. Raises ValueError, naming the zone and the resource."""
    parsed = {}
    for name, quantity in (quantities or {}).items():
        try:
            parsed[name] = amount(name, quantity)
        except ValueError as error:
            raise ValueError(f"zone {zone}: {name}: {error}") from None
        if parsed[name] < 0:
            raise ValueError(f"zone {zone}: {name}: {quantity} is negative")
    return parsed


def report_with(identity: Identity, policy: TopologyPolicy, scope: Scope, zones: Iterator[Zone]) -> Report:
    """The zones are read here, so that unreadable ones still give a record, which says why."""
    try:
        ordered, error = _in_order(zones), ""
    except MALFORMED as cause:
        ordered, error = (), describe(cause)
    return Report(
        namespace="",
        name=identity.name,
        uid=identity.uid,
        error=error,
        policy=policy,
        scope=scope,
        zones=ordered,
    )


def _in_order(zones: Iterable[Zone]) -> tuple[Zone, ...]:
    ordered = tuple(sorted(zones, key=lambda zone: zone.id))
    if len(ordered) > MAX_ZONES:
        raise ValueError(f"{len(ordered)} NUMA nodes are more than a kubelet's {MAX_ZONES}")
    if len({zone.id for zone in ordered}) < len(ordered):
        raise ValueError("a NUMA node is listed twice")
    for zone in ordered:
        if max(zone.capacity.get("cpu", 0), zone.allocatable.get("cpu", 0)) > 1000 * MAX_CPUS:
            raise ValueError(f"zone {zone.id}: cpu: more than the {MAX_CPUS} CPUs that Linux supports")
    return ordered
