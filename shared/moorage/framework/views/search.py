"""Finds pods, jobs, nodes and policies by a part of their name, in any case."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from moorage.cluster.jobs import POD_GROUPS
from moorage.cluster.kinds import PODS
from moorage.cluster.state import Cluster
from moorage.framework.catalog import Catalog

MAX_MATCHES = 30


class Match(NamedTuple):
    kind: str
    """`pod`, `node` or `policy`. A PodGroup counts as a pod, since `explain` takes both."""
    name: str
    is_exact: bool
    """Whether the text is the whole name, with or without its namespace."""


def find(text: str, cluster: Cluster, catalog: Catalog) -> list[Match]:
    wanted = "/".join(text.casefold().split())

    def matches() -> Iterator[Match]:
        names = {
            "policy": catalog.all(cluster),
            "node": cluster.nodes,
            "pod": cluster.all(PODS).keys() | cluster.all(POD_GROUPS).keys(),
        }
        for kind, keys in names.items() if wanted else ():
            for key in keys:
                if wanted in (folded := key.casefold()):
                    yield Match(kind, key, f"/{folded}".endswith(f"/{wanted}"))

    return heapq.nsmallest(
        MAX_MATCHES, matches(), key=lambda each: (not each.is_exact, each.kind == "pod", each.name)
    )
