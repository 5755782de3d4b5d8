"""A pool: a volume group, a device, a mount point, or the space behind a CSIStorageCapacity."""

from typing import NamedTuple

from moorage.features.storage.demand import VolumeRequest
from moorage.features.storage.records import WHOLE_TYPES, PoolType

PoolKey = tuple[PoolType, str]


class Pool(NamedTuple):
    type: PoolType
    name: str
    size: int
    free: int
    """Below zero if it is overfilled. A device or mount point has all of its size free, or none."""
    media: str = ""
    disks: tuple[int, int] | None = None
    """If the pool sums several disks: the published room on the emptiest one, and on all together."""

    def holds(self, request: VolumeRequest) -> bool:
        is_of_its_kind = (self.type, self.media) == (request.type, request.media)
        is_allowed = not request.candidates or self.name in request.candidates
        return is_of_its_kind and is_allowed and self.free >= request.size

    def after(self, request: VolumeRequest) -> "Pool":
        return self.with_free(left_after(self.free, request))

    def with_free(self, free: int) -> "Pool":
        return Pool(self.type, self.name, self.size, free, self.media, self.disks)


def left_after(free: int, request: VolumeRequest) -> int:
    return 0 if request.type in WHOLE_TYPES else free - request.size
