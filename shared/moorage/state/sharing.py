"""Lets the pods of a workload share the values that they have in common, which is most of them."""

from collections.abc import Hashable
from typing import Any

from msgspec.structs import replace

from moorage.model.pod import Pod

MOST_VALUES = 100_000

_MAPS = ("labels", "annotations", "requests", "overhead")
_VALUES = (
    "namespace",
    "owner",
    "tolerations",
    "node_terms",
    "node",
    "phase",
    "scheduler",
    "created",
    "started",
)

_known: dict[Hashable, Any] = {}


def with_shared_values(pod: Pod) -> Pod:
    """An equal pod. Nothing changes a record's maps, so sharing them is safe."""
    if len(_known) > MOST_VALUES:
        _known.clear()
    shared = {name: _known.setdefault(value := getattr(pod, name), value) for name in _VALUES}
    for name in _MAPS:
        value = getattr(pod, name)
        shared[name] = _known.setdefault((name, *value, *value.values()), value)
    return replace(pod, **shared)
