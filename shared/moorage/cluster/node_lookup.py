"""Finds nodes by their labels without a pass over the whole cluster."""

from collections.abc import Mapping

from moorage.cluster.caching import cached
from moorage.cluster.kinds import NODES
from moorage.cluster.selector import Selector, matches
from moorage.cluster.state import Cluster


@cached(NODES)
def nodes_matching(cluster: Cluster, selector: Selector) -> frozenset[str]:
    listed = (
        [name for value in each.values for name in _nodes_by_value(cluster, each.key).get(value, ())]
        for each in selector
        if each.operator == "In"
    )
    candidates = min(listed, key=len, default=cluster.nodes)
    return frozenset(name for name in candidates if matches(selector, cluster.nodes[name].labels))


@cached(NODES)
def _nodes_by_value(cluster: Cluster, key: str) -> Mapping[str | None, list[str]]:
    by_value: dict[str | None, list[str]] = {}
    for node in cluster.nodes.values():
        by_value.setdefault(node.labels.get(key), []).append(node.name)
    return by_value
