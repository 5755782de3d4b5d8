"""Longhorn. A class's pool is the sum of those disks of a node that its tags select."""

from collections.abc import Iterator, Sequence

from moorage.cluster.node import Node
from moorage.cluster.state import Cluster
from moorage.features.storage.drivers.base import (
    MI,
    ClassCapacity,
    ClassPools,
    ClassSettings,
    Driver,
    Parameters,
    round_up,
    single_pool,
)
from moorage.features.storage.records import backing_of

_MIN_SIZE, _ALIGNMENT = 10 * MI, 2 * MI
_ZONE = "topology.kubernetes.io/zone"


class Longhorn(Driver):
    sums_disks = True

    def read_class(self, name: str, parameters: Parameters) -> ClassSettings:
        read = {"dataEngine": parameters.get("dataEngine", "v1")} | {
            key: ",".join(sorted(_tags(parameters, key))) for key in ("diskSelector", "nodeSelector")
        }
        by_zone = parameters.get("storageCapacityMode") == "zone"
        return ClassSettings(
            backing_of(self.name, "/".join(read.values()).rstrip("/")),
            read,
            # Any other volume may have all its replicas on other nodes.
            thin=not by_zone and parameters.get("dataLocality") != "strict-local",
            topology_key=_ZONE if by_zone else "",
        )

    def volume_size(self, requested: int, parameters: Parameters, *, is_block: bool) -> int:
        return round_up(max(requested, _MIN_SIZE), _ALIGNMENT)

    def pools(self, classes: Sequence[ClassCapacity], node: Node, cluster: Cluster) -> Iterator[ClassPools]:
        for each in classes:
            yield single_pool(each, [other for other in classes if _share_disks(each, other)])


def _share_disks(one: ClassCapacity, other: ClassCapacity) -> bool:
    """A disk must have all the tags of a selector, so fewer tags select the same disks and more."""
    first, second = one.storage_class.parameters, other.storage_class.parameters
    tags, other_tags = _tags(first, "diskSelector"), _tags(second, "diskSelector")
    return first.get("dataEngine") == second.get("dataEngine") and (tags <= other_tags or other_tags <= tags)


def _tags(parameters: Parameters, key: str) -> set[str]:
    return set(filter(None, parameters.get(key, "").split(",")))
