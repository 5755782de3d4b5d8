"""The top of the page: the health of the parts, some counts, and what needs attention."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from moorage.cluster.kinds import GATED_PODS, PODS_ON_NODE
from moorage.framework.viewer import Viewer
from moorage.framework.views.tables import Row
from moorage_console.node_map import node_map

MAX_OF_A_KIND = 4


class Item(NamedTuple):
    level: str
    """`bad` or `warn`."""
    title: str
    detail: str
    link: tuple[str, str]
    """What the page opens: `pod`, `policy` or `card`, and its name."""


async def overview(viewer: Viewer, by: str, *, is_loaded: bool) -> dict[str, Any]:
    state, services = await asyncio.gather(viewer.freshness(), viewer.rows("lag"))
    items = [Item("bad", f"{state.part}: the state is not current", state.problem, ("card", "lag"))] * bool(
        state.part
    )
    # While the state is stale, the services that depend on it are not to blame.
    down = [
        row
        for row in services
        if row["status"] != "ready" and (not state.part or row["status"].startswith("not answering"))
    ]
    items += [Item("bad", f"{row['service']} is not ready", row["status"], ("card", "lag")) for row in down]
    found: dict[str, Any] = {
        **state._asdict(),
        "services": services,
        "down": [row["service"] for row in down],
    }
    if is_loaded:
        items += [each async for each in _attention(viewer)]
        found |= {"counts": await _counts(viewer), "map": await node_map(viewer, by)}
    return found | {"attention": [each._asdict() for each in items]}


async def _counts(viewer: Viewer) -> dict[str, int]:
    waiting, cluster = await viewer.rows("waiting"), viewer.cluster()
    policies = viewer.features.catalog.all(cluster).values()
    return {
        "nodes": len(cluster.nodes),
        "placed": sum(map(len, cluster.grouped(PODS_ON_NODE).values())),
        "waiting": len(waiting),
        "gated": len(cluster.find(GATED_PODS)),
        "policies": len(policies),
        "amiss": sum(each.is_amiss for each in policies),
    }


async def _attention(viewer: Viewer) -> AsyncIterator[Item]:
    amiss = [each for each in viewer.features.catalog.all(viewer.cluster()).values() if each.is_amiss]
    for each in amiss[:MAX_OF_A_KIND]:
        what = "is invalid" if each.error else "is not enforced"
        yield Item("bad", f"{each.title} {what}", each.state[1], ("policy", each.address))
    if more := len(amiss[MAX_OF_A_KIND:]):
        yield Item(
            "bad", f"Further policies that are invalid or not enforced: {more}", "", ("card", "policies")
        )
    for item in _waiting(await viewer.rows("waiting")):
        yield item
    for name, table in viewer.features.tables.items():
        if table.concern and (
            count := sum(bool(table.concern.applies(row)) for row in await viewer.rows(name))
        ):
            yield Item("warn", f"{table.concern.title}: {count}", "", ("card", name))


def _waiting(rows: list[Row]) -> list[Item]:
    """The commonest reasons, each with one of its pods."""
    first = {row["reason"]: row["pod"] for row in reversed(rows)}
    common = Counter(row["reason"] for row in rows).most_common(MAX_OF_A_KIND)
    items = [
        Item(
            "warn",
            f"{first[reason]} waits" if count == 1 else f"{first[reason]} and {count - 1} more wait",
            reason,
            ("pod", first[reason].rpartition(" ")[2]),
        )
        for reason, count in common
    ]
    rest = len(rows) - sum(count for _, count in common)
    return [
        *items,
        *[Item("warn", f"Waiting for other reasons: {rest}", "", ("card", "waiting"))] * bool(rest),
    ]
