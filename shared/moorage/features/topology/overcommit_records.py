"""Overcommit ratios, and the arithmetic that the filter, the controller and the webhook must agree on."""

import re
from collections.abc import Mapping
from contextlib import suppress

from msgspec import field

from moorage.cluster.node import Node
from moorage.cluster.policy_object import PolicyObject
from moorage.cluster.quantity import amount
from moorage.features.topology import keys

OVERCOMMITTED = ("cpu", "memory")
SECTIONS = ("capacity", "allocatable")
LARGEST_RATIO = 100
"""More is taken for a typing mistake, such as a percentage."""

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


class OvercommitConfig(PolicyObject, frozen=True):
    pool: str = ""
    ratios: dict[str, str] = field(default_factory=dict)
    """The ratios that are valid, by resource."""
    created: str = ""


def parse_ratio(text: str) -> float:
    """Parse a ratio. One below 1 counts as 1. Raises ValueError."""
    if not _NUMBER.fullmatch(text.strip()):
        raise ValueError(f"{text[:40]!r} is not a number, such as 1.5")
    if not 0 <= float(text) <= LARGEST_RATIO:
        raise ValueError(f"{text[:40]!r} is not between 0 and {LARGEST_RATIO}")
    return max(1, float(text))


def effective_ratio(annotations: Mapping[str, str], resource: str) -> float:
    """The configured ratio, lowered by the realtime one. Raises ValueError if the first is invalid."""
    configured = _configured_ratio(annotations, resource)
    realtime = annotations.get(keys.REALTIME_RATIO.format(resource))
    with suppress(ValueError):
        return configured if realtime is None else min(configured, parse_ratio(realtime))
    return 1


def _configured_ratio(annotations: Mapping[str, str], resource: str) -> float:
    key = keys.RATIO.format(resource)
    try:
        return parse_ratio(annotations[key]) if key in annotations else 1
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


def scale(quantity: int, ratio: float) -> int:
    """Multiply in floating point and truncate, so that the results are Katalyst's to the byte."""
    return quantity if ratio == 1 else int(quantity * ratio)


def scale_shared(quantity: int, pinned: int, ratio: float) -> int:
    """Overcommit the part of a quantity that is not pinned."""
    return scale(max(0, quantity - pinned), ratio) + min(pinned, quantity)


def annotated_amount(annotations: Mapping[str, str], key: str, resource: str) -> int | None:
    """Parse the quantity in an annotation, or give None if it is absent. Raises ValueError."""
    if key not in annotations:
        return None
    try:
        value = amount(resource, annotations[key])
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None
    if value < 0:
        raise ValueError(f"{key}: {annotations[key]!r} is negative")
    return value


def real_allocatable(node: Node, resource: str) -> int:
    """What the machine has. Raises ValueError."""
    if not _takes_part(node):
        # Katalyst leaves its annotations on every node, and nothing keeps them up to date.
        return node.allocatable.get(resource, 0)
    original = annotated_amount(node.annotations, keys.ORIGINAL.format("allocatable", resource), resource)
    return node.allocatable.get(resource, 0) if original is None else original


def _takes_part(node: Node) -> bool:
    if keys.POOL in node.labels or keys.MANAGED in node.labels:
        return True
    return any(_configured_ratio(node.annotations, resource) > 1 for resource in OVERCOMMITTED)


def may_show_more(node: Node, resource: str) -> bool:
    """A scheduler sees a node grow before Moorage does, so a pooled node's CPUs count even at ratio 1."""
    return effective_ratio(node.annotations, resource) > 1 or (resource == "cpu" and keys.POOL in node.labels)


def is_draining(node: Node, resource: str) -> bool:
    """Whether it shows more than its ratio allows, for the sake of pods that came under a higher one."""
    limit = scale(real_allocatable(node, resource), effective_ratio(node.annotations, resource))
    return node.allocatable.get(resource, 0) > limit
