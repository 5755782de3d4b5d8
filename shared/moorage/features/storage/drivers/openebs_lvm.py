"""OpenEBS LocalPV LVM.

A class selects volume groups by a regular expression, and its CSIStorageCapacity shows only the emptiest of
them. The node's LVMNode shows them all. A thin class uses each group's thin pool, once that exists.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import re2

from moorage.cluster.node import Node
from moorage.cluster.state import Cluster
from moorage.features.storage.drivers.base import (
    LVM_EXTENT,
    ClassCapacity,
    ClassPools,
    ClassSettings,
    Driver,
    Parameters,
    round_up,
    single_pool,
)
from moorage.features.storage.drivers.openebs import in_any_case, rounded_size
from moorage.features.storage.records import LVM_NODES_BY_NAME, VolumeGroup, backing_of

_THIN_POOL = "/thin"
_ONE_GROUP = re2.compile(r"\^([\w.-]+)\$")


class OpenEbsLvm(Driver):
    pool_attribute = "openebs.io/volgroup"

    def read_class(self, name: str, parameters: Parameters) -> ClassSettings:
        read = in_any_case(parameters, "volgroup", "vgpattern", "thinprovision")
        pattern = f"^{read['volgroup']}$" if "volgroup" in read else read.get("vgpattern", "")
        is_thin = read.get("thinprovision", "").strip() == "yes"
        pool = (_named_group(pattern) or f"~{pattern}") + _THIN_POOL * is_thin
        return ClassSettings(backing_of(self.name, pool), {"vgpattern": pattern}, is_thin)

    def volume_size(self, requested: int, parameters: Parameters, *, is_block: bool) -> int:
        return round_up(rounded_size(requested), LVM_EXTENT)

    def pools(self, classes: Sequence[ClassCapacity], node: Node, cluster: Cluster) -> Iterator[ClassPools]:
        reports = cluster.find(LVM_NODES_BY_NAME, node.name)
        groups = {group.name: group for report in reports for group in report.groups}
        for each in classes:
            matching = [groups[name] for name in sorted(groups) if _selects(_pattern(each), name)]
            if matching and not _lacks_thin_pools(each, matching):
                free = dict(self._pool_in(group, each) for group in matching)
                yield ClassPools(each.storage_class.name, free, tuple(group.name for group in matching))
            else:
                yield single_pool(each, [other for other in classes if _may_lower(each, other)])

    def _pool_in(self, group: VolumeGroup, capacity: ClassCapacity) -> tuple[str, int]:
        """The name and free bytes of the pool that the class uses in this volume group."""
        name = backing_of(self.name, group.name)
        if not capacity.storage_class.thin:
            return name, min(group.free, capacity.free)
        if group.thin_pool_free is None:  # The first thin volume creates the thin pool, at its own size.
            return name, group.free
        return name + _THIN_POOL, min(group.thin_pool_free, capacity.free)


def _lacks_thin_pools(capacity: ClassCapacity, groups: Sequence[VolumeGroup]) -> bool:
    """Whether a thin class has free space that the LVMNode does not show."""
    shown = any(group.free or group.thin_pool_free is not None for group in groups)
    return capacity.storage_class.thin and capacity.free > 0 and not shown


def _may_lower(source: ClassCapacity, target: ClassCapacity) -> bool:
    """Guess, with no LVMNode, whether a volume of `source` takes space that is published for `target`."""
    source_group, target_group = _named_group(_pattern(source)), _named_group(_pattern(target))
    if source_group and not _selects(_pattern(target), source_group):
        return False
    if target_group and not _selects(_pattern(source), target_group):
        return False
    if target_group and source.storage_class.thin == target.storage_class.thin:
        return True
    # Two classes publish the same number if they see the same group, and no thin pool divides it.
    return source.free == target.free


def _pattern(capacity: ClassCapacity) -> str:
    return capacity.storage_class.parameters.get("vgpattern", "")


@lru_cache(maxsize=1024)
def _named_group(pattern: str) -> str:
    """The one volume group that the pattern names, or the empty string."""
    found = _ONE_GROUP.fullmatch(pattern)
    return str(found[1]) if found else ""


@lru_cache(maxsize=4096)
def _selects(pattern: str, group: str) -> bool:
    """The driver uses Go's regular expressions, which are RE2's. It makes no volume for an invalid one."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options).search(group) is not None
    except re2.error:
        return False
