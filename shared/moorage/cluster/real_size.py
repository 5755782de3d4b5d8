"""How large a node really is. Overcommit makes it show more, and keeps the real size in an annotation.

A key with `{}` takes `cpu` or `memory`. `ORIGINAL` first takes `allocatable` or `capacity`.
"""

import re
from collections.abc import Mapping
from contextlib import suppress

from moorage.cluster.node import Node
from moorage.cluster.quantity import amount

KATALYST = "katalyst.kubewharf.io/"
POOL = f"{KATALYST}overcommit_node_pool"
"""The label that a NodeOvercommitConfig selects."""
MANAGED = "moorage.dev/overcommit"
"""The label that the webhook is scoped to. It outlasts the pool label until the node has drained."""
RATIO = KATALYST + "{}_overcommit_ratio"
"""The configured ratio. On a CustomNodeResource the same key holds the measured one."""
ORIGINAL = KATALYST + "original_{}_{}"
"""What the kubelet reported."""

OVERCOMMITTED = ("cpu", "memory")
LARGEST_RATIO = 100
"""More is taken for a typing mistake, such as a percentage."""

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def parse_ratio(text: str) -> float:
    """Parse a ratio. One below 1 counts as 1. Raises ValueError."""
    if not _NUMBER.fullmatch(text.strip()):
        raise ValueError(f"{text[:40]!r} is not a number, such as 1.5")
    if not 0 <= float(text) <= LARGEST_RATIO:
        raise ValueError(f"{text[:40]!r} is not between 0 and {LARGEST_RATIO}")
    return max(1, float(text))


def configured_ratio(annotations: Mapping[str, str], resource: str) -> float:
    key = RATIO.format(resource)
    try:
        return parse_ratio(annotations[key]) if key in annotations else 1
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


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
    original = annotated_amount(node.annotations, ORIGINAL.format("allocatable", resource), resource)
    return node.allocatable.get(resource, 0) if original is None else original


def _takes_part(node: Node) -> bool:
    if POOL in node.labels or MANAGED in node.labels:
        return True
    return any(configured_ratio(node.annotations, resource) > 1 for resource in OVERCOMMITTED)


def real_size(node: Node, resource: str) -> int:
    """The same, or what the node shows if an annotation is invalid. Overcommit's own policy reports that."""
    with suppress(ValueError):
        return real_allocatable(node, resource)
    return node.allocatable.get(resource, 0)
