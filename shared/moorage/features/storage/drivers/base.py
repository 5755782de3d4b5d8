"""The interface of a CSI driver's entry. Its defaults read CSIStorageCapacity as kube-scheduler does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from moorage.cluster.node import Node
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import StorageClass

MI, GI = 2**20, 2**30
LVM_EXTENT = 4 * MI
"""LVM rounds each volume up to whole extents. No driver publishes their size, so this is LVM's default."""

Parameters = Mapping[str, str]


class ClassSettings(NamedTuple):
    """What a StorageClass's parameters mean. The fields are those of the `StorageClass` record."""

    backing: str
    parameters: dict[str, str]
    thin: bool = False
    topology_key: str = ""


class ClassCapacity(NamedTuple):
    """The free bytes that a driver publishes for one storage class on one node."""

    storage_class: StorageClass
    free: int


class ClassPools(NamedTuple):
    """The pools of one node that a storage class's volumes take their space from."""

    storage_class: str
    free: Mapping[str, int]
    """The free bytes of each pool, by name. A volume needs room in all of them, unless `choices` is set."""
    choices: tuple[str, ...] = ()
    """The pools' values of `Driver.pool_attribute`, if the driver picks one pool for each volume."""
    overlaps: tuple[str, ...] = ()
    """Other classes' pools that may be the same disks. A volume counts there too, but needs no room there."""
    is_default: bool = False
    """The class names no pool, and its one pool is known to be the node's default."""


@dataclass(frozen=True)
class Driver:
    name: str

    pool_attribute: ClassVar[str] = ""
    """The key in a PersistentVolume's `volumeAttributes` that tells which pool the driver picked."""
    sums_disks: ClassVar[bool] = False
    """Whether `capacity` is a sum over disks, and `maximumVolumeSize` the room on the emptiest of them."""

    def read_class(self, name: str, parameters: Parameters) -> ClassSettings:
        """Keep only the parameters that the other methods read, since the rest can hold secrets."""
        return ClassSettings(backing=name, parameters={})

    def volume_size(self, requested: int, parameters: Parameters, *, is_block: bool) -> int:
        """The bytes that a volume takes from its pool, after the driver has rounded the request up."""
        return requested

    def pools(self, classes: Sequence[ClassCapacity], node: Node, cluster: Cluster) -> Iterator[ClassPools]:
        """The pools of each of this driver's classes that publish a capacity for this node alone."""
        return map(single_pool, classes)


def single_pool(capacity: ClassCapacity, overlaps: Sequence[ClassCapacity] = ()) -> ClassPools:
    """The class has one pool, which it shares with the classes of the same backing."""
    backing = capacity.storage_class.backing
    others = {each.storage_class.backing for each in overlaps} - {backing}
    return ClassPools(capacity.storage_class.name, {backing: capacity.free}, overlaps=tuple(sorted(others)))


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def only(parameters: Parameters, *keys: str) -> dict[str, str]:
    return {key: parameters[key] for key in keys if key in parameters}
