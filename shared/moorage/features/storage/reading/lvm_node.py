"""OpenEBS's LVMNode."""

import msgspec

from moorage.cluster.quantity import Quantity, amount
from moorage.cluster.reading.meta import Identity, Part
from moorage.features.storage.records import LvmNode, VolumeGroup


class ThinPool(Part, frozen=True):
    name: str = ""
    free: Quantity = 0


class VolumeGroupEntry(Part, frozen=True):
    name: str
    free: Quantity = 0
    thin_pools: list[ThinPool] | None = None

    def reduce(self) -> VolumeGroup:
        """The driver uses only the thin pool that is named after the group."""
        thin = [_bytes(pool.free) for pool in self.thin_pools or () if pool.name == f"{self.name}_thinpool"]
        return VolumeGroup(self.name, _bytes(self.free), thin[0] if thin else None)


class LvmNodeObject(Part, frozen=True):
    metadata: Identity
    volume_groups: list[VolumeGroupEntry] | None = None


_decode = msgspec.json.Decoder(LvmNodeObject).decode


def reduce_lvm_node(raw: bytes | msgspec.Raw) -> LvmNode:
    found = _decode(raw)
    return LvmNode(found.metadata.name, tuple(group.reduce() for group in found.volume_groups or ()))


def _bytes(quantity: Quantity) -> int:
    return max(0, amount("storage", quantity))
