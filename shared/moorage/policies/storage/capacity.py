"""The free space that CSI drivers publish for a node."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from moorage.model.cluster import Cluster
from moorage.model.kinds import NODES
from moorage.model.node import Node
from moorage.model.quantity import LARGEST
from moorage.model.selector import matches
from moorage.model.storage.objects import Capacity
from moorage.model.storage.watched import CAPACITIES, CAPACITIES_OF_ANCHOR, STORAGE_CLASSES
from moorage.policies.storage.demand import type_of


class PoolCapacity(NamedTuple):
    free: int
    published: float = 0
    alias: str = ""
    """The label value by which it names its node. Empty if it is not the measure of one node's space."""


def figures_of(
    node: Node, cluster: Cluster, same_as: Mapping[str, str]
) -> tuple[dict[str, PoolCapacity], dict[str, int]]:
    """A figure per backing, and the largest volume that each storage class can make."""
    if not cluster.all(CAPACITIES):
        return {}, {}
    best: dict[str, PoolCapacity] = {}
    largest: dict[str, int] = {}
    for anchor in sorted({"", node.name, *node.labels.values()}):
        for capacity in cluster.find(CAPACITIES_OF_ANCHOR, anchor):
            is_known = capacity.free is not None or capacity.largest is not None
            if is_known and matches(capacity.topology or (), node.labels):
                name, figure = capacity.storage_class, _figure(capacity, anchor, node, cluster)
                best[name] = max(figure, best.get(name, figure))
                most = LARGEST if capacity.largest is None else capacity.largest
                largest[name] = max(most, largest.get(name, 0))
    figures: dict[str, PoolCapacity] = {}
    for name, figure in best.items():
        storage_class = cluster.all(STORAGE_CLASSES).get(name)
        if storage_class and type_of(storage_class, cluster) == "CSI":
            # The classes of one backing are published one by one, and the lowest figure is the safe one.
            backing = same_as.get(storage_class.backing, storage_class.backing)
            figures[backing] = min(figure, figures.get(backing, figure))
    return figures, largest


def unanchored(cluster: Cluster) -> int:
    """A digest of the figures that name no node outright, whose change marks no node as changed."""
    return cluster.derived(_unanchored, CAPACITIES, NODES) if cluster.all(CAPACITIES) else 0


def _unanchored(cluster: Cluster) -> int:
    by_anchor = cluster.grouped(CAPACITIES_OF_ANCHOR)
    others = by_anchor.keys() - cluster.nodes.keys()
    if not others:
        return 0
    capacities = frozenset(capacity for anchor in others for capacity in by_anchor[anchor].values())
    return hash((capacities, cluster.derived(_unique_labels, CAPACITIES, NODES)))


def _unique_labels(cluster: Cluster) -> frozenset[tuple[str, str]]:
    """The labels that one node alone has, of those topology keys whose name does not say that much."""
    doubtful = (each for each in cluster.all(CAPACITIES).values() if not each.per_node)
    keys = {requirement.key for each in doubtful for requirement in each.topology or ()}
    counts = Counter(
        (key, node.labels[key]) for key in keys for node in cluster.nodes.values() if key in node.labels
    )
    return frozenset(label for label, count in counts.items() if count == 1)


def _names_one_node(capacity: Capacity, anchor: str, cluster: Cluster) -> bool:
    """By its anchor, since that is all that a volume's affinity is known by."""
    unique = cluster.derived(_unique_labels, CAPACITIES, NODES)
    return any(each.values == (anchor,) and (each.key, anchor) in unique for each in capacity.topology or ())


def _figure(capacity: Capacity, anchor: str, node: Node, cluster: Cluster) -> PoolCapacity:
    if capacity.free is None:
        return PoolCapacity(LARGEST)
    is_its_own = (
        capacity.per_node or capacity.anchors == (node.name,) or _names_one_node(capacity, anchor, cluster)
    )
    return PoolCapacity(capacity.free, capacity.published, anchor if is_its_own else "")
