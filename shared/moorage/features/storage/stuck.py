"""Finds the pods whose claims tie them to a node that will not make their volumes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import VOLUMES, Claim
from moorage.features.storage.demand import VolumeRequest, claim_request, claims_of, users_of, valid
from moorage.features.storage.node_storage import NodeStorage
from moorage.features.storage.placement import place
from moorage.features.storage.policy import LocalStorage, unsuitable
from moorage.features.storage.records import CLAIMS_IN_FLIGHT

NODE_IS_GONE = Rejection("node no longer exists")
TIMED_OUT = Rejection("the driver has not made the volumes in time")

Selection = tuple[str, str]
"""A claim's UID and its selected node."""


@dataclass(frozen=True)
class Stuck:
    pod: Pod | None
    """The pod, or None for a claim whose pod was deleted, which would hold its space for good."""
    node: str
    claims: tuple[Claim, ...]
    """The claims whose selected node is to be taken off."""
    cause: Rejection
    anchored_by: tuple[str, ...]
    """Claims that have their volume on that node. They may hold data, so only a person may delete them."""


def selections(cluster: Cluster) -> set[Selection]:
    return {(claim.uid, claim.selected_node) for claim in cluster.find(CLAIMS_IN_FLIGHT)}


def stuck_pods(
    policy: LocalStorage, cluster: Cluster, ages: Mapping[Selection, float], grace: float, timeout: float
) -> list[Stuck]:
    """Find each node's largest stuck pod. Freeing that one may leave room for the rest.

    A claim that is not in `ages` is left alone, with the other claims of its pod.
    """
    found = []
    for pod, node, candidates in _waiting_for_volumes(cluster):
        claims = tuple(
            claim
            for claim in candidates
            if claim.unbound
            and claim.selected_node == node
            and isinstance(claim_request(claim, cluster), VolumeRequest)
        )
        age = min((ages.get((claim.uid, node), -1) for claim in claims), default=-1)
        if age < grace:
            continue
        cause = _obstacle(policy, cluster, claims, node)
        if cause is None and age >= timeout and not any(claim.has_source for claim in claims):
            cause = TIMED_OUT
        if cause:
            found.append(Stuck(pod, node, claims, cause, _anchors(candidates, node, cluster)))
    found.sort(
        key=lambda each: (
            each.cause != TIMED_OUT,
            sum(claim.size for claim in each.claims),
            each.claims[0].key,
        )
    )
    return list({each.node: each for each in found}.values())


def _waiting_for_volumes(cluster: Cluster) -> Iterator[tuple[Pod | None, str, list[Claim]]]:
    seen = set()
    for claim in cluster.find(CLAIMS_IN_FLIGHT):
        node, users = claim.selected_node, users_of(claim, cluster)
        if not users:
            yield None, node, [claim]
        for pod in users:
            if pod.pending and (pod.uid, node) not in seen:
                seen.add((pod.uid, node))
                yield pod, node, list(claims_of(pod, cluster))


def _obstacle(
    policy: LocalStorage, cluster: Cluster, claims: tuple[Claim, ...], node: str
) -> Rejection | None:
    if node not in cluster.nodes:
        return NODE_IS_GONE
    if any(claim.has_source and _is_csi(claim, cluster) for claim in claims):
        return None  # A clone may share its source's blocks, and then needs less than its size.
    storage = policy.storage(node, cluster)
    requests, _ = storage.to_make(valid(claim_request(claim, cluster) for claim in claims))
    certain = tuple(request for request in requests if not _may_be_counted_twice(request, storage))
    found = unsuitable(
        [request for request in requests if request.type != "CSI" or request in certain], storage
    ) or place(storage.pools, storage.split(certain)[0], (), policy.strategy)
    return found if isinstance(found, Rejection) else None


def _may_be_counted_twice(request: VolumeRequest, storage: NodeStorage) -> bool:
    """A driver takes the space, and may publish that, before the volume's object exists."""
    if request.type == "CSI" and request.storage_class not in storage.routes:
        return True  # A driver may withdraw the capacity of a pool that this very volume has filled.
    return any(kind == request.type and request.pool in ("", name) for kind, name in storage.in_doubt)


def _is_csi(claim: Claim, cluster: Cluster) -> bool:
    request = claim_request(claim, cluster)
    return isinstance(request, VolumeRequest) and request.type == "CSI"


def _anchors(claims: list[Claim], node: str, cluster: Cluster) -> tuple[str, ...]:
    volumes = cluster.all(VOLUMES)
    return tuple(
        claim.name for claim in claims if claim.volume in volumes and volumes[claim.volume].node == node
    )
