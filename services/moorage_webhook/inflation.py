"""What a node's status should show. Pure."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple

from moorage.cluster.quantity import Quantity, amount, format_amount
from moorage.cluster.reading.node import NodeObject
from moorage.cluster.real_size import LARGEST_RATIO, OVERCOMMITTED, annotated_amount
from moorage.features.topology import keys
from moorage.features.topology.overcommit_records import SECTIONS, effective_ratio, scale


@dataclass(frozen=True)
class NodeQuantity:
    """One number in a node's status, such as its allocatable CPU."""

    section: str
    resource: str
    incoming: int
    real: str
    """The kubelet's quantity, as it wrote it."""
    wanted: int
    promised: int
    """What pods may have been admitted against, if that was more than the machine had. Else 0."""

    @property
    def shrinks(self) -> bool:
        return self.section == "allocatable" and self.wanted < self.promised


class Publication(NamedTuple):
    """What a node's annotations say about one figure."""

    text: str
    """The original, as the kubelet wrote it."""
    original: int
    published: int


@dataclass
class Inflation:
    figures: list[NodeQuantity] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def keep_room_for(self, requested: Mapping[str, int] | None) -> None:
        """Lower nothing below what the node's pods request, or at all if that is unknown (None).

        Requests never raise a figure: a pod that names its node would otherwise make its own room.
        """
        floors = {
            each.resource: each.promised
            if requested is None
            else min(each.promised, requested.get(each.resource, 0))
            for each in self.figures
            if each.shrinks
        }
        self.figures = [
            replace(each, wanted=max(each.wanted, floors.get(each.resource, 0))) for each in self.figures
        ]


def has_opted_in(node: NodeObject) -> bool:
    labels, annotations = node.metadata.labels or {}, node.metadata.annotations or {}
    return (
        keys.MANAGED in labels
        or keys.POOL in labels
        or any(keys.RATIO.format(resource) in annotations for resource in OVERCOMMITTED)
    )


def inflate(node: NodeObject, old: NodeObject, *, by_kubelet: bool = False) -> Inflation:
    """Overcommit a node's status. Raises ValueError if it holds something that is no quantity."""
    inflation, annotations = Inflation(), node.metadata.annotations or {}
    resized = by_kubelet and _is_resized(node, old)
    for resource in OVERCOMMITTED:
        found = (
            _real_figure(node, old, each, resource, by_kubelet=by_kubelet, resized=resized)
            for each in SECTIONS
        )
        figures = [each for each in found if each]
        try:
            ratio = effective_ratio(annotations, resource)
            targets = _targets(annotations, figures) or [scale(each.wanted, ratio) for each in figures]
            figures = [replace(each, wanted=target) for each, target in zip(figures, targets, strict=True)]
        except ValueError as error:
            inflation.warnings.append(f"{resource} is not overcommitted: {error}")
        inflation.figures += figures
    return inflation


def json_patch(node: NodeObject, inflation: Inflation) -> Iterator[dict[str, Any]]:
    annotations = {}
    for each in inflation.figures:
        shown = (
            each.real
            if each.wanted == amount(each.resource, each.real)
            else format_amount(each.resource, each.wanted)
        )
        if each.wanted != each.incoming:
            yield {"op": "replace", "path": f"/status/{each.section}/{each.resource}", "value": shown}
        annotations[keys.ORIGINAL.format(each.section, each.resource)] = each.real
        annotations[keys.PUBLISHED.format(each.section, each.resource)] = shown
    present = node.metadata.annotations or {}
    if not annotations.items() <= present.items():
        yield {"op": "add", "path": "/metadata/annotations", "value": present | annotations}


def _real_figure(
    node: NodeObject, old: NodeObject, section: str, resource: str, *, by_kubelet: bool, resized: bool
) -> NodeQuantity | None:
    """The resource's size at ratio 1, or None if that cannot be known and the figure stays as it is."""
    quantity = _shown(node, section, resource)
    if quantity is None:
        return None
    incoming, records = amount(resource, quantity), _records(node, old, section, resource)
    if not records and not by_kubelet and _may_be_inflated(old, section, resource):
        return None
    # Everybody but the kubelet sends back what they read. Taking that as real would compound the ratio.
    echoed = None if resized else next((each for each in records if each.published == incoming), None)
    real = echoed.text if echoed else str(quantity)
    # What was promised is read from the stored node, which this write cannot alter.
    stored = _stored_record(old, section, resource)
    promised = stored.published if stored and stored.published > stored.original else 0
    return NodeQuantity(section, resource, incoming, real, amount(resource, real), promised)


def _is_resized(node: NodeObject, old: NodeObject) -> bool:
    """Whether a figure is new. The others are then real too, even one that equals what was published.

    That the kubelet writes is not enough: it patches only what differs from a copy that may be stale, and
    other daemons borrow its credentials.
    """
    for section, resource in product(SECTIONS, OVERCOMMITTED):
        quantity, records = _shown(node, section, resource), _records(node, old, section, resource)
        known = {figure for each in records for figure in (each.original, each.published)}
        if known and quantity is not None and amount(resource, quantity) not in known:
            return True
    return False


def _may_be_inflated(old: NodeObject, section: str, resource: str) -> bool:
    return keys.MANAGED in (old.metadata.labels or {}) and _shown(old, section, resource) is not None


def _records(node: NodeObject, old: NodeObject, section: str, resource: str) -> list[Publication]:
    """Newest first. The incoming node has its own if the webhook is called twice for one write."""
    found = _record(node, section, resource, None), _stored_record(old, section, resource)
    return [each for each in found if each]


def _stored_record(old: NodeObject, section: str, resource: str) -> Publication | None:
    """Katalyst's webhook does not note what it published, but the stored node shows it."""
    return _record(old, section, resource, amount(resource, _shown(old, section, resource) or 0))


def _record(node: NodeObject, section: str, resource: str, unnoted: int | None) -> Publication | None:
    annotations, key = node.metadata.annotations or {}, keys.ORIGINAL.format(section, resource)
    original = _amount(annotations, key, resource)
    noted = _amount(annotations, keys.PUBLISHED.format(section, resource), resource)
    published = unnoted if noted is None else noted
    return (
        None if original is None or published is None else Publication(annotations[key], original, published)
    )


def _shown(node: NodeObject, section: str, resource: str) -> Quantity | None:
    quantities: dict[str, Quantity] = getattr(node.status, section) or {}
    return quantities.get(resource)


def _targets(annotations: Mapping[str, str], figures: list[NodeQuantity]) -> list[int] | None:
    """The controller's figures, which allow for pinned CPUs. None unless all are there and plausible."""
    targets = []
    for each in figures:
        target = _amount(annotations, keys.TARGET.format(each.section, each.resource), each.resource)
        if (
            keys.RATIO.format(each.resource) not in annotations
            or not 0 < (target or 0) <= LARGEST_RATIO * each.wanted
        ):
            return None
        targets.append(target or 0)
    return targets


def _amount(annotations: Mapping[str, str], key: str, resource: str) -> int | None:
    with suppress(ValueError):
        return annotated_amount(annotations, key, resource)
    return None
