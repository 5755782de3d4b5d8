"""All that the page shows of one pod, node or policy."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from moorage.cluster.kinds import PODS_ON_NODE
from moorage.cluster.quantity import show_amount
from moorage.framework.holds import open_holds
from moorage.framework.impact import WorkloadName
from moorage.framework.viewer import NotFoundError, Viewer
from moorage.framework.views.search import find
from moorage.framework.views.tables import LINKS, Row
from moorage.slices import in_slices
from moorage.store.client import StoreError
from moorage_console.node_map import node_map

MAX_ROWS = 250
MAX_DECISIONS = 5


async def pod_panel(viewer: Viewer, key: str) -> dict[str, Any]:
    found, decisions = await viewer.explain(key), []
    with suppress(StoreError):  # The explanation says so.
        rows = (await viewer.table("decisions", search=key))["rows"]
        decisions = [row for row in rows if row["subject"] == key][-MAX_DECISIONS:]
    return found | {"decisions": decisions}


async def node_panel(viewer: Viewer, name: str) -> dict[str, Any]:
    tables = await _tables(viewer, "node", lambda row: row["node"] == name)
    cluster, catalog = viewer.cluster(), viewer.features.catalog
    if (node := cluster.nodes.get(name)) is None:
        raise NotFoundError(f"Moorage knows no node {name}. It may have been deleted.")
    pods = sorted(cluster.find(PODS_ON_NODE, name), key=lambda pod: pod.key)
    selected = Counter(
        each.address for pod in pods for each in catalog.selecting(pod, cluster, viewer.engine.config)
    )
    policies = [
        {
            "policy": each.title,
            "group": group or "",
            "podsHere": selected[address],
            LINKS: {"policy": address},
        }
        for address, each in catalog.all(cluster).items()
        if (group := each.node_groups and each.node_groups(cluster).get(name)) or selected[address]
    ]
    pod_rows = [
        {"pod": pod.key, "phase": "Terminating" if pod.deleting else pod.phase}
        | {each: show_amount(each, pod.requests.get(each, 0)) for each in ("cpu", "memory")}
        for pod in pods
    ]
    holds = [
        {"pod": hold.pod.key, "otherNodesHeld": max(0, len(hold.nodes) - 1)}
        for hold in open_holds(cluster)
        if name == hold.node or name in hold.nodes
    ]
    return {
        "labels": [f"{key}={value}" for key, value in sorted(node.labels.items())],
        "taints": [f"{each.key}{f'={each.value}' * bool(each.value)}:{each.effect}" for each in node.taints],
        "tables": [
            *tables,
            _section("Pods", pod_rows, "No pod is on the node."),
            _section("Holds", holds, "No pod holds the node."),
            _section("Policies", sorted(policies, key=lambda row: -row["podsHere"])),
        ],
    }


async def policy_panel(viewer: Viewer, address: str) -> dict[str, Any]:
    cluster, catalog = viewer.cluster(), viewer.features.catalog
    if (policy := catalog.all(cluster).get(address)) is None:
        raise NotFoundError(
            f"Moorage knows no policy {address.replace('/', ' ', 1)}. It may have been deleted."
        )
    pods = [
        pod
        async for policies, alike in in_slices(catalog.selections(cluster, viewer.engine.config))
        if any(each.address == address for each in policies)
        for pod in alike
    ]
    pods.sort(key=lambda pod: (bool(pod.node), pod.key))
    rows = [
        {"pod": pod.key, "workload": str(WorkloadName.of(pod, cluster)), "node": pod.node}
        for pod in pods[:MAX_ROWS]
    ]
    tables = await _tables(
        viewer, LINKS, lambda row: row[LINKS].get("policy") == address and "state" not in row
    )
    return {
        "title": policy.title,
        "mode": policy.mode,
        "enforceAt": policy.enforce_at,
        "state": policy.state[0],
        "message": policy.state[1],
        "map": await node_map(viewer, address) if policy.node_groups else None,
        "tables": [
            *tables,
            _section("Pods", rows, "It selects no pod." * bool(policy.enforce_at)) | {"total": len(pods)},
        ],
    }


async def search_panel(viewer: Viewer, text: str) -> dict[str, Any]:
    return {"matches": [each._asdict() for each in find(text, viewer.cluster(), viewer.features.catalog)]}


async def _tables(viewer: Viewer, column: str, is_wanted: Callable[[Row], object]) -> list[dict[str, Any]]:
    """The wanted rows of each table that has the column. The panel's title stands for the first cell."""
    sections = []
    for name, table in sorted(viewer.features.tables.items(), key=lambda each: each[0] != "nodes"):
        rows = [row for row in await viewer.rows(name) if column in row and is_wanted(row)]
        shown = [row if name == "groups" else dict(list(row.items())[1:]) for row in rows]
        sections.append(_section("Requested" if name == "nodes" else table.title, shown) | {"name": name})
    return sections


def _section(title: str, rows: list[Row], when_empty: str = "") -> dict[str, Any]:
    return {"title": title, "total": len(rows), "rows": rows[:MAX_ROWS], "whenEmpty": when_empty}
