"""What a node's status should show. Pure."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from moorage.kube.objects.node import NodeObject
from moorage.model.quantity import amount, format_amount
from moorage.model.topology import keys
from moorage.model.topology.overcommit import (
    LARGEST_RATIO,
    OVERCOMMITTED,
    SECTIONS,
    annotated_amount,
    effective_ratio,
    scale,
)


@dataclass(frozen=True)
class Figure:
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


@dataclass
class Inflation:
    figures: list[Figure] = field(default_factory=list)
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


def inflate(node: NodeObject, old: NodeObject) -> Inflation:
    """Raises ValueError if the status holds something that is no quantity."""
    inflation, annotations = Inflation(), node.metadata.annotations or {}
    for resource in OVERCOMMITTED:
        figures = [each for section in SECTIONS if (each := _real_figure(node, old, section, resource))]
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


def _real_figure(node: NodeObject, old: NodeObject, section: str, resource: str) -> Figure | None:
    """At ratio 1. What was published is read from the stored node, which this write cannot alter."""
    quantity = (getattr(node.status, section) or {}).get(resource)
    if quantity is None:
        return None
    stored, original_key = old.metadata.annotations or {}, keys.ORIGINAL.format(section, resource)
    incoming, original = amount(resource, quantity), _amount(stored, original_key, resource)
    if original is None:
        return Figure(section, resource, incoming, str(quantity), incoming, 0)
    published = _amount(stored, keys.PUBLISHED.format(section, resource), resource)
    if published is None:  # Katalyst's webhook has had this node until now.
        published = amount(resource, (getattr(old.status, section) or {}).get(resource, 0))
    # Everybody but the kubelet sends back what they read. Taking that as real would compound the ratio.
    real = stored[original_key] if incoming == published else str(quantity)
    return Figure(
        section, resource, incoming, real, amount(resource, real), published if published > original else 0
    )


def _targets(annotations: Mapping[str, str], figures: list[Figure]) -> list[int] | None:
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
