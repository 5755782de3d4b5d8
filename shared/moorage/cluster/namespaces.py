"""Namespaces, for policies that select them by label."""

from collections.abc import Mapping

from msgspec import field

from moorage.cluster.caching import cached
from moorage.cluster.kind import Kind
from moorage.cluster.record import Record
from moorage.cluster.rejection import Unseen
from moorage.cluster.selector import Selector, matches
from moorage.cluster.state import Cluster

NAME_LABEL = "kubernetes.io/metadata.name"
"""The API server gives every namespace this label."""
UNSEEN_NAMESPACE = Unseen("Moorage has not seen the pod's namespace yet")


class Namespace(Record, frozen=True):
    labels: dict[str, str] = field(default_factory=dict)


NAMESPACES = Kind("namespaces", Namespace)


def namespace_labels(cluster: Cluster, name: str) -> Mapping[str, str] | None:
    """None if the watch has yet to show the namespace. Files may leave a namespace out."""
    found = cluster.all(NAMESPACES).get(name)
    if found is None and cluster.source and cluster.source.live:
        return None
    return (found.labels if found else {}) | {NAME_LABEL: name}


@cached(NAMESPACES)
def namespaces_outside(cluster: Cluster, selector: Selector) -> tuple[str, ...]:
    """The namespaces that are known not to match. One that the watch has yet to show may."""
    names = cluster.all(NAMESPACES) if selector else ()
    return tuple(
        sorted(name for name in names if not matches(selector, namespace_labels(cluster, name) or {}))
    )
