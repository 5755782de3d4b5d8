"""TopoLVM. A pool is a device class, and a storage class that names none uses the node's default one."""

from collections.abc import Iterator, Sequence

from moorage.cluster.node import Node
from moorage.cluster.state import Cluster
from moorage.features.storage.drivers.base import (
    LVM_EXTENT,
    MI,
    ClassCapacity,
    ClassPools,
    ClassSettings,
    Driver,
    Parameters,
    only,
    round_up,
    single_pool,
)
from moorage.features.storage.grants import BASELINES, baseline_key
from moorage.features.storage.records import backing_of

_DEFAULT_CLASS = "00default"
_FILE_SYSTEM = "csi.storage.k8s.io/fstype"
# The defaults of the controller's --minimum-allocation flags.
_MIN_BLOCK_SIZE = 8 * MI
_MIN_FILE_SYSTEM_SIZE = {"ext4": 32 * MI, "xfs": 300 * MI, "btrfs": 200 * MI}


class TopoLvm(Driver):
    def read_class(self, name: str, parameters: Parameters) -> ClassSettings:
        device_class = parameters.get(f"{self.name}/device-class", "")
        return ClassSettings(backing_of(self.name, device_class), only(parameters, _FILE_SYSTEM))

    def volume_size(self, requested: int, parameters: Parameters, *, is_block: bool) -> int:
        least = (
            _MIN_BLOCK_SIZE if is_block else _MIN_FILE_SYSTEM_SIZE.get(parameters.get(_FILE_SYSTEM, ""), 0)
        )
        return round_up(max(requested, least), LVM_EXTENT)

    def pools(self, classes: Sequence[ClassCapacity], node: Node, cluster: Cluster) -> Iterator[ClassPools]:
        for each in classes:
            names_none = each.storage_class.backing == backing_of(self.name, "")
            if names_none and (candidates := self._default_candidates(node, cluster)):
                free = dict.fromkeys(candidates, each.free)
                yield ClassPools(each.storage_class.name, free, is_default=len(free) == 1)
            else:
                yield single_pool(each)

    def _default_candidates(self, node: Node, cluster: Cluster) -> list[str]:
        """The device classes that could be the node's default.

        Only the node's annotations tell: TopoLVM writes each device class's free bytes there, and the
        default one's a second time, in one update.
        """
        prefix = f"capacity.{self.name}/"
        free = node.annotations.get(prefix + _DEFAULT_CLASS)
        alike = [
            backing_of(self.name, key.removeprefix(prefix))
            for key, value in sorted(node.annotations.items())
            if value == free and key.startswith(prefix) and key != prefix + _DEFAULT_CLASS
        ]
        # An earlier update in which they differed has settled it.
        return [pool for pool in alike if _was_default(node, pool, cluster)] or alike


def _was_default(node: Node, pool: str, cluster: Cluster) -> bool:
    baseline = cluster.all(BASELINES).get(baseline_key(node.name, "CSI", pool))
    return baseline is not None and baseline.is_default
