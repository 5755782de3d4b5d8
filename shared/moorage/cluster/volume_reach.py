"""Finds the nodes on which a claim that has no volume yet could ever get one."""

from collections.abc import Callable, Iterator

from moorage.cluster.caching import cached
from moorage.cluster.kinds import NODES
from moorage.cluster.node_lookup import nodes_matching
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import CLAIMS, STORAGE_CLASSES, VOLUMES

NO_PROVISIONER = "kubernetes.io/no-provisioner"


@cached(VOLUMES, STORAGE_CLASSES, NODES)
def _near_static_volumes(cluster: Cluster, name: str) -> frozenset[str]:
    if cluster.all(STORAGE_CLASSES)[name].provisioner != NO_PROVISIONER:
        return frozenset()
    reaches = {each.node_terms for each in cluster.all(VOLUMES).values() if each.storage_class == name}
    terms = () if None in reaches else (term for each in reaches for term in each or ())
    return frozenset[str]().union(*(nodes_matching(cluster, term.labels) for term in terms))


NODES_OF_CLASS: list[Callable[[Cluster, str], frozenset[str]]] = [_near_static_volumes]
"""Each gives the nodes that can serve a storage class, or none if it cannot tell. A feature may add one."""
NODES_WITH_CAPACITY: list[Callable[[Cluster, str, int], frozenset[str] | None]] = []
"""Each gives the nodes where a class now has room for a volume of so many bytes, or None for all."""


def nodes_for_new_volumes(pod: Pod, cluster: Cluster) -> Iterator[frozenset[str]]:
    """Yield a set of nodes for each of the pod's unbound claims that only some nodes can serve."""
    claims = (cluster.get(CLAIMS, pod.namespace, name) for name in pod.claims)
    classes = {claim.storage_class for claim in claims if claim and not claim.volume}
    for name in sorted(classes & cluster.all(STORAGE_CLASSES).keys()):
        yield from filter(None, (find(cluster, name) for find in NODES_OF_CLASS))
