"""The free space that CSI drivers publish for a node, sorted into pools."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from moorage.cluster.node import Node
from moorage.cluster.quantity import LARGEST
from moorage.cluster.selector import matches
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import STORAGE_CLASSES, StorageClass
from moorage.features.storage.demand import type_of
from moorage.features.storage.drivers import driver_of
from moorage.features.storage.drivers.base import ClassCapacity, ClassPools, Driver
from moorage.features.storage.records import CAPACITIES, CAPACITIES_OF_ANCHOR, Capacity
from moorage.features.storage.routing import Route
from moorage.features.storage.segments import identifies_node, shared_pool_name


class PoolCapacity(NamedTuple):
    free: int
    published: float = 0
    """When the driver last wrote it, if that is known."""
    emptiest_disk: int = 0
    """The room on the emptiest disk, if `free` is a sum over several."""
    overcommits: bool = False
    """The driver makes volumes that are larger than its free space, so a volume need not lower `free`."""


class NodeCapacity(NamedTuple):
    pools: Mapping[str, PoolCapacity]
    """The pools that are this node's alone, by name."""
    routes: Mapping[str, Route]
    """The pools of each storage class that has a CSIStorageCapacity for the node."""
    aliases: frozenset[str] = frozenset()
    """The label values by which the drivers name this node."""
    default_pools: frozenset[str] = frozenset()


def read_capacity(capacity: Capacity, storage_class: StorageClass) -> PoolCapacity:
    """kube-scheduler compares a claim with `maximumVolumeSize`, and with `capacity` only if that is unset."""
    free, largest = capacity.free, capacity.largest
    if free is None:
        return PoolCapacity(LARGEST, capacity.published, overcommits=True)
    if largest is not None and largest > free:
        return PoolCapacity(largest, capacity.published, overcommits=True)
    has_disks = driver_of(storage_class.provisioner).sums_disks and largest != free
    return PoolCapacity(free, capacity.published, (largest or 0) if has_disks else 0)


def capacity_of(node: Node, cluster: Cluster) -> NodeCapacity:
    routes: dict[str, Route] = {}
    own: dict[str, tuple[PoolCapacity, int]] = {}
    by_driver: dict[Driver, list[ClassCapacity]] = {}
    aliases: set[str] = set()
    for storage_class, capacity in _best_of_each_class(node, cluster):
        largest = LARGEST if capacity.largest is None else capacity.largest
        if shared := shared_pool_name(capacity, storage_class, cluster):
            routes[storage_class.name] = Route((shared,), largest, is_shared=True)
            continue
        read = read_capacity(capacity, storage_class)
        own[storage_class.name] = read, largest
        driver = driver_of(storage_class.provisioner)
        by_driver.setdefault(driver, []).append(ClassCapacity(storage_class, read.free))
        aliases.update(each for each in capacity.anchors if identifies_node(capacity, each, node, cluster))
    pools: dict[str, PoolCapacity] = {}
    defaults: set[str] = set()
    for found in _class_pools(by_driver, node, cluster):
        read, largest = own[found.storage_class]
        routes[found.storage_class] = Route(tuple(found.free), largest, found.choices, found.overlaps)
        defaults.update(found.free if found.is_default else ())
        for name, free in found.free.items():
            # A driver publishes the classes of one pool one by one, and the lowest number is the safe one.
            each = read._replace(free=free)
            pools[name] = min(each, pools.get(name, each))
    return NodeCapacity(pools, routes, frozenset(aliases), frozenset(defaults))


def _class_pools(
    by_driver: Mapping[Driver, list[ClassCapacity]], node: Node, cluster: Cluster
) -> Iterator[ClassPools]:
    for driver, classes in by_driver.items():
        yield from driver.pools(classes, node, cluster)


def _best_of_each_class(node: Node, cluster: Cluster) -> Iterator[tuple[StorageClass, Capacity]]:
    """kube-scheduler is content with any one matching object, so this takes the one that allows most."""
    if not cluster.all(CAPACITIES):
        return
    matching: dict[str, list[Capacity]] = {}
    for anchor in sorted({"", node.name, *node.labels.values()}):
        for capacity in cluster.find(CAPACITIES_OF_ANCHOR, anchor):
            if capacity.limit is not None and matches(capacity.topology or (), node.labels):
                matching.setdefault(capacity.storage_class, []).append(capacity)
    for name in sorted(matching):
        storage_class = cluster.all(STORAGE_CLASSES).get(name)
        if storage_class and type_of(storage_class, cluster) == "CSI":
            yield storage_class, max(matching[name], key=generosity)


def generosity(capacity: Capacity) -> tuple[int, int, float]:
    """Orders the objects of one class by how much they allow."""
    return capacity.limit or 0, capacity.free or 0, capacity.published
