"""Says what a node lacks: a fixed reason, and the numbers."""

from collections.abc import Mapping, Sequence

from moorage.cluster.quantity import show_amount
from moorage.cluster.rejection import Rejection
from moorage.features.storage.demand import VolumeRequest
from moorage.features.storage.records import WHOLE_TYPES

_NOUNS = {"Device": "device", "MountPoint": "mount point"}


def shortage(
    own: Sequence[VolumeRequest], others: Sequence[VolumeRequest], free: Mapping[str, int]
) -> Rejection:
    """Explain why requests of one type and media do not fit in the free space of their pools."""
    first = own[0]
    needs = f"needs {' + '.join(_describe(request) for request in own)}"
    coming = sum(request.size for request in others)
    promised = _before(coming)
    if first.type in WHOLE_TYPES:
        noun = f"{first.media} {_NOUNS[first.type]}"
        sizes = sorted((size for size in free.values() if size > 0), reverse=True)
        if len(sizes) < len(own) + len(others):
            detail = f"{needs}, {len(sizes)} of {len(free)} are free{promised}"
            return Rejection(f"node has too few free {noun}s", detail)
        detail = f"{needs}, free are {', '.join(map(show_bytes, sizes[: len(own) + len(others)]))}{promised}"
        return Rejection(f"node's free {noun}s are too small", detail)
    if not free:
        return Rejection("node has no volume group", needs)
    if missing := [request.pool for request in own if request.pool and request.pool not in free]:
        return Rejection("node lacks a volume group that the pod names", missing[0])
    named = {request.pool for request in own}
    spaces = ", ".join(
        f"{show_bytes(space)} in {name}" for name, space in free.items() if name in named or "" in named
    )
    place = "volume groups" if first.type == "LVM" else "storage class"
    short_by = sum(request.size for request in own) + coming - max(free.values())
    return Rejection(
        f"node has too little free space in its {place}", f"{needs}, free is {spaces}{promised}", short_by
    )


def shortage_of_disks(sizes: Sequence[int], emptiest: int, total: int, promised: int) -> Rejection:
    """Explain why volumes do not fit on a node's disks although their sum does."""
    needs = f"needs {' + '.join(map(show_bytes, sizes))}"
    free = f"free is {show_bytes(emptiest)} on one disk and {show_bytes(total - emptiest)} on the others"
    return Rejection(
        "node's free space is split over disks that are too small", f"{needs}, {free}{_before(promised)}"
    )


def _before(promised: int) -> str:
    return f", before {show_bytes(promised)} that other pods are about to take" if promised else ""


def show_bytes(size: int) -> str:
    return show_amount("storage", size)


def _describe(request: VolumeRequest) -> str:
    size = show_bytes(request.size) if request.size else "the space it was promised"
    return f"{size} in {request.pool}" if request.pool else size
