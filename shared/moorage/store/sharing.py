"""Lets the pods of a workload share the values that they have in common, which is most of them."""

from collections.abc import Hashable
from typing import Any

from msgspec.structs import replace

from moorage.cluster.pod import Pod

MAX_VALUES = 100_000
SPARE_VALUES = 500

_MAPS = ("labels", "annotations", "requests", "limits", "overhead")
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


def with_shared_values(pod: Pod, live_pods: int) -> Pod:
    """An equal pod. Nothing changes a record's maps, so sharing them is safe."""
    # Past what the live pods could have, the values are those of pods that have gone.
    if len(_known) > min(MAX_VALUES, SPARE_VALUES + live_pods * (len(_MAPS) + len(_VALUES))):
        _known.clear()
    shared = {name: _known.setdefault(value := getattr(pod, name), value) for name in _VALUES}
    for name in _MAPS:
        value = getattr(pod, name)
        shared[name] = _known.setdefault((name, *value, *value.values()), value)
    return replace(pod, **shared)
