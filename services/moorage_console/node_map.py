"""The map of nodes by group and fullness."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from moorage.cluster.caching import cached
from moorage.cluster.kinds import NODES
from moorage.cluster.node import CORDON
from moorage.cluster.state import Cluster
from moorage.framework.viewer import Viewer
from moorage.framework.views.tables import Row, fullness

MAX_TILES = 360
"""Beyond this many nodes a group shows its fullest, and its bar stands for them all."""
MAX_GROUPS = 40
MAX_CHOICES = 30
STEPS = (0.25, 0.5, 0.75, 0.9)
"""The shares of a node at which its colour changes."""
_LIKELIEST = ("pool", "capacity", "group", "zone", "rack")


async def node_map(viewer: Viewer, by: str) -> dict[str, Any]:
    """`by` is a label's key or a policy's address. If it is neither, the first of the choices is taken."""
    rows, cluster = await viewer.rows("nodes"), viewer.cluster()
    policies = {
        key: each.node_groups
        for key, each in viewer.features.catalog.all(cluster).items()
        if each.node_groups
    }
    choices = [*list(policies)[:MAX_CHOICES], *_label_keys(cluster)]
    by = by if by in policies or by in choices else next(iter(choices), "")
    group_of: Mapping[str, str | None] = (
        policies[by](cluster)
        if by in policies
        else {name: node.labels.get(by) for name, node in cluster.nodes.items()}
    )
    groups: defaultdict[str | None, list[Row]] = defaultdict(list)
    for row in rows:
        groups[group_of.get(row["node"])].append(row)
    most = MAX_TILES if len(rows) <= MAX_TILES else max(8, MAX_TILES // len(groups))
    return {
        "by": by,
        "choices": [{"value": each, "title": each.replace("/", " ", each in policies)} for each in choices],
        "groups": [
            _group(("(none)" if by else "all nodes") if name is None else name, groups[name], most, cluster)
            for name in sorted(groups, key=lambda name: (name is None, name))
        ],
    }


def _group(name: str, rows: list[Row], most: int, cluster: Cluster) -> dict[str, Any]:
    steps = [_step(row) for row in rows]
    tiles = [
        row
        | {
            "step": step,
            "isCordoned": row["node"] in cluster.nodes and CORDON in cluster.nodes[row["node"]].taints,
        }
        for row, step in zip(rows[:most], steps, strict=False)
    ]
    return {
        "name": name,
        "nodes": len(rows),
        "steps": [steps.count(each) for each in range(len(STEPS) + 1)],
        "tiles": tiles,
    }


def _step(row: Row) -> int:
    share = fullness(row)
    return sum(share >= each for each in STEPS)


@cached(NODES)
def _label_keys(cluster: Cluster) -> list[str]:
    """The labels that divide the nodes into a few groups, those that usually name a pool first."""
    values: defaultdict[str, set[str]] = defaultdict(set)
    for node in cluster.nodes.values():
        for key, value in node.labels.items():
            values[key].add(value)
    keys = (key for key, each in values.items() if 1 < len(each) <= min(MAX_GROUPS, len(cluster.nodes) - 1))
    return sorted(keys, key=lambda key: ([word not in key.lower() for word in _LIKELIEST], key))[:MAX_CHOICES]
