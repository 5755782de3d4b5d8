"""Finds the nodes that a CSIStorageCapacity covers: one alone, or a topology segment such as a zone."""

from collections.abc import Iterator

from moorage.cluster.caching import cached
from moorage.cluster.kinds import NODES
from moorage.cluster.node import Node
from moorage.cluster.node_lookup import nodes_matching
from moorage.cluster.selector import Selector, show_requirement
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import STORAGE_CLASSES, StorageClass
from moorage.features.storage.demand import type_of
from moorage.features.storage.records import (
    CAPACITIES,
    CAPACITIES_OF_ANCHOR,
    CAPACITIES_OF_CLASS,
    CSI_DRIVERS,
    REPORTS,
    WIDE_CAPACITIES,
    Capacity,
)


def segment_of(capacity: Capacity, storage_class: StorageClass) -> Selector:
    """The selector of the nodes that share the published space."""
    topology = capacity.topology or ()
    return tuple(each for each in topology if each.key == storage_class.topology_key) or topology


def shared_pool_name(capacity: Capacity, storage_class: StorageClass, cluster: Cluster) -> str:
    """The name of the pool if several nodes share it, and otherwise the empty string."""
    if _has_a_nodes_name(capacity, cluster) and not storage_class.topology_key:
        return ""
    segment = segment_of(capacity, storage_class)
    if len(nodes_matching(cluster, segment)) < 2:
        return ""
    return f"{storage_class.backing}@{','.join(map(show_requirement, segment)) or 'all nodes'}"


def identifies_node(capacity: Capacity, value: str, node: Node, cluster: Cluster) -> bool:
    """Whether a volume whose node affinity has this label value can only be on this node."""
    return any(
        each.values == (value,) and nodes_matching(cluster, (each,)) == {node.name}
        for each in (() if value == node.name else capacity.topology or ())
    )


def possibly_shared(cluster: Cluster) -> Iterator[Capacity]:
    """Every object but those that plainly name one node, of which a large cluster has thousands."""
    by_anchor = cluster.grouped(CAPACITIES_OF_ANCHOR)
    for anchor in by_anchor.keys() - cluster.nodes.keys():
        yield from by_anchor[anchor].values()
    yield from cluster.find(WIDE_CAPACITIES)
    for storage_class in cluster.all(STORAGE_CLASSES).values():
        if storage_class.topology_key:
            yield from cluster.find(CAPACITIES_OF_CLASS, storage_class.name)


def segments_version(cluster: Cluster) -> int:
    """A digest of what decides a node's pools, but whose change does not mark that node as changed."""
    return _digest(cluster) if cluster.all(CAPACITIES) else 0


@cached(CAPACITIES, NODES, STORAGE_CLASSES)
def _digest(cluster: Cluster) -> int:
    parts = set()
    for capacity in possibly_shared(cluster):
        if storage_class := cluster.all(STORAGE_CLASSES).get(capacity.storage_class):
            selectors = (segment_of(capacity, storage_class), *((each,) for each in capacity.topology or ()))
            spans = tuple(len(nodes_matching(cluster, each)) > 1 for each in selectors)
            marks_its_nodes = all(anchor in cluster.nodes for anchor in capacity.anchors)
            parts.add((capacity.topology if marks_its_nodes else capacity, spans))
    return hash(frozenset(parts))


@cached(CAPACITIES, REPORTS, NODES, STORAGE_CLASSES, CSI_DRIVERS)
def nodes_of_class(cluster: Cluster, name: str) -> frozenset[str]:
    """The nodes that report storage for a local class, however much of it is free."""
    pool_type = type_of(cluster.all(STORAGE_CLASSES)[name], cluster)
    if pool_type != "CSI":
        reports = cluster.all(REPORTS).items()
        return frozenset(
            node for node, report in reports if any(pool.type == pool_type for pool in report.pools)
        )
    topologies = (
        each.topology for each in cluster.find(CAPACITIES_OF_CLASS, name) if each.topology is not None
    )
    return frozenset[str]().union(*(nodes_matching(cluster, each) for each in topologies))


@cached(CAPACITIES, NODES, STORAGE_CLASSES, CSI_DRIVERS)
def nodes_with_capacity(cluster: Cluster, name: str, size: int) -> frozenset[str] | None:
    """Where the scheduler finds enough published capacity for a new volume. None if it does not look."""
    driver = cluster.all(CSI_DRIVERS).get(cluster.all(STORAGE_CLASSES)[name].provisioner)
    if not (driver and driver.publishes_capacity):
        return None
    enough = (
        nodes_matching(cluster, each.topology)
        for each in cluster.find(CAPACITIES_OF_CLASS, name)
        if each.topology is not None and each.limit is not None and each.limit >= size
    )
    return frozenset[str]().union(*enough)


def _has_a_nodes_name(capacity: Capacity, cluster: Cluster) -> bool:
    return capacity.per_node and capacity.anchors[0] in cluster.nodes
