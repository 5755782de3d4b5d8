"""Finds the nodes that still depend on the webhook.

Without it a node falls back to its real size, and a kubelet that then restarts fails the running pods that
no longer fit. The chart's `overcommit-guard.yaml` asks the same of an upgrade.
"""

import msgspec

from moorage.cluster.reading.meta import Part
from moorage.cluster.reading.node import NodeObject
from moorage.cluster.real_size import OVERCOMMITTED
from moorage.features.topology import keys
from moorage.kube.api import Api

PAGE_SIZE = 500


class _Position(Part, frozen=True):
    token: str = msgspec.field(default="", name="continue")


class _NodePage(Part, frozen=True):
    metadata: _Position = _Position()
    items: list[NodeObject] | None = None


def overcommitted_resources(node: NodeObject) -> list[str]:
    """What the webhook last published counts, and not what the node shows.

    While the webhook is down the node shows its real size, but its pods may still need more.
    """
    annotations = node.metadata.annotations or {}
    found = []
    for resource in OVERCOMMITTED:
        published = annotations.get(keys.PUBLISHED.format("allocatable", resource))
        real = annotations.get(keys.ORIGINAL.format("allocatable", resource))
        # At its real size, the webhook repeats the kubelet's own spelling.
        if published and published != real:
            found.append(f"{resource} {published} of {real or 'an unknown size'}")
    return found


async def overcommitted_nodes(api: Api) -> dict[str, list[str]]:
    """Raises ApiError."""
    query, found = {"labelSelector": keys.MANAGED, "limit": str(PAGE_SIZE)}, {}
    while True:
        page = msgspec.json.decode(await api.get("/api/v1/nodes", query), type=_NodePage)
        for node in page.items or ():
            if resources := overcommitted_resources(node):
                found[node.metadata.name] = resources
        if not page.metadata.token:
            return found
        query["continue"] = page.metadata.token
