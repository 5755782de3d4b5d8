"""Overcommit ratios, and the arithmetic that the filter, the controller and the webhook must agree on."""

from collections.abc import Mapping
from contextlib import suppress

from msgspec import field

from moorage.cluster.node import Node
from moorage.cluster.policy_object import PolicyObject
from moorage.cluster.real_size import configured_ratio, parse_ratio, real_allocatable
from moorage.features.topology import keys

SECTIONS = ("capacity", "allocatable")


class OvercommitConfig(PolicyObject, frozen=True):
    pool: str = ""
    ratios: dict[str, str] = field(default_factory=dict)
    """The ratios that are valid, by resource."""
    created: str = ""


def effective_ratio(annotations: Mapping[str, str], resource: str) -> float:
    """The configured ratio, lowered by the realtime one. Raises ValueError if the first is invalid."""
    configured = configured_ratio(annotations, resource)
    realtime = annotations.get(keys.REALTIME_RATIO.format(resource))
    with suppress(ValueError):
        return configured if realtime is None else min(configured, parse_ratio(realtime))
    return 1


def scale(quantity: int, ratio: float) -> int:
    """Multiply in floating point and truncate, so that the results are Katalyst's to the byte."""
    return quantity if ratio == 1 else int(quantity * ratio)


def scale_shared(quantity: int, pinned: int, ratio: float) -> int:
    """Overcommit the part of a quantity that is not pinned."""
    return scale(max(0, quantity - pinned), ratio) + min(pinned, quantity)


def may_show_more(node: Node, resource: str) -> bool:
    """A scheduler sees a node grow before Moorage does, so a pooled node's CPUs count even at ratio 1."""
    return effective_ratio(node.annotations, resource) > 1 or (resource == "cpu" and keys.POOL in node.labels)


def is_draining(node: Node, resource: str) -> bool:
    """Whether it shows more than its ratio allows, for the sake of pods that came under a higher one."""
    limit = scale(real_allocatable(node, resource), effective_ratio(node.annotations, resource))
    return node.allocatable.get(resource, 0) > limit
