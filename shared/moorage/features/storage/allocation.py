"""Chooses the pools for a pod's claims when open-local's driver asks about one of them."""

from dataclasses import dataclass
from typing import NamedTuple

from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection, Unseen
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import CLAIMS, VOLUMES, Claim
from moorage.features.storage.demand import VolumeRequest, claim_request, claims_of, requests_of, users_of
from moorage.features.storage.grants import ALLOCATIONS, Allocation
from moorage.features.storage.node_storage import NodeStorage
from moorage.features.storage.placement import place
from moorage.features.storage.policy import LocalStorage, unsuitable
from moorage.features.storage.records import OPEN_LOCAL_TYPES
from moorage.framework.holds import open_holds


@dataclass(frozen=True)
class NoSpace(Rejection):
    """The pod has to go elsewhere. After any other refusal, asking again may succeed."""


class Allocated(NamedTuple):
    answer: Allocation
    new: tuple[Allocation, ...] = ()
    """The allocations to record, all or none, before the answer is given."""


def allocate(
    policy: LocalStorage, cluster: Cluster, claim_key: str, node: str, stamp: int
) -> Allocated | Rejection:
    claim = cluster.all(CLAIMS).get(claim_key)
    if claim is None:
        return Unseen("Moorage has not seen the claim")
    if node not in cluster.nodes:
        return Unseen("Moorage has not seen the node")
    if claim.phase != "Pending":
        return _of_bound_claim(claim, node, cluster)
    if claim.selected_node != node:
        return Unseen("the claim's selected node is not that node", claim.selected_node or "it has none")
    known = cluster.all(ALLOCATIONS).get(claim.uid)
    if known and known.node == node:
        return Allocated(known)
    request = claim_request(claim, cluster)
    if isinstance(request, Rejection):
        return request
    if request is None or request.type == "CSI" or request.only_on:
        return Rejection("the claim takes no space from open-local")
    pod = min(users_of(claim, cluster), key=lambda pod: (pod.created, pod.name), default=None)
    if pod is None:
        return Unseen("Moorage has not seen a pod that uses the claim")
    new = _for_pod(policy, cluster, pod, policy.storage(node, cluster), stamp)
    if isinstance(new, Rejection):
        return new
    answer = next((each for each in new if each.uid == claim.uid), None)
    return (
        Allocated(answer, new)
        if answer
        else Rejection("the claim is bound to a volume already", claim.volume)
    )


def _of_bound_claim(claim: Claim, node: str, cluster: Cluster) -> Allocated | Rejection:
    """A claim that is being expanded stays where it is."""
    volume = cluster.all(VOLUMES).get(claim.volume)
    if volume and volume.type in OPEN_LOCAL_TYPES and volume.node == node and volume.size != claim.size:
        return Allocated(Allocation(0, claim.key, claim.uid, node, volume.type, volume.pool, claim.size))
    return Rejection("the claim is not Pending", f"it is {claim.phase}")


def _for_pod(
    policy: LocalStorage, cluster: Cluster, pod: Pod, storage: NodeStorage, stamp: int
) -> tuple[Allocation, ...] | Rejection:
    requests = requests_of(pod, cluster)
    if isinstance(requests, Rejection):
        return requests
    claims = {}
    for claim in claims_of(pod, cluster):
        request = claim_request(claim, cluster) if claim.unbound else None
        if isinstance(request, VolumeRequest) and request.type != "CSI":
            if claim.selected_node != storage.node:
                return Unseen("another claim of the pod does not have that selected node", claim.name)
            claims[claim.uid] = claim
    # The inline volumes of a bound pod are in the storage already.
    requests = tuple(
        request for request in requests if request.type != "CSI" and (request.claim or not pod.node)
    )
    pools = unsuitable(requests, storage) or _choose_pools(policy, cluster, pod, requests, storage)
    if isinstance(pools, Rejection):
        return pools
    return tuple(
        Allocation(
            stamp, claims[request.claim].key, request.claim, storage.node, request.type, pool, request.size
        )
        for request in requests
        if request.size and (pool := pools.get(request.claim))
    )


def _choose_pools(
    policy: LocalStorage,
    cluster: Cluster,
    pod: Pod,
    requests: tuple[VolumeRequest, ...],
    storage: NodeStorage,
) -> dict[str, str] | NoSpace:
    """Pick a pool for each claim, by UID, leaving room if possible for all that the filter has let in."""
    requests, held = storage.to_make(requests, _held(policy, cluster, pod, storage.node))
    own, unassigned = storage.split(requests)
    for others in (unassigned + held, unassigned, ()):
        found = place(storage.pools, own, others, policy.strategy)
        if not isinstance(found, Rejection):
            settled = {uid: charge.request.pool for uid, charge in storage.placed.items()}
            return settled | {
                request.claim: pool.name for request, pool in zip(own, found, strict=True) if request.claim
            }
    assert isinstance(found, Rejection)
    return NoSpace(found.reason, found.detail)


def _held(policy: LocalStorage, cluster: Cluster, pod: Pod, node: str) -> list[VolumeRequest]:
    """What other pods that could land on the node have not charged to it yet."""
    coming = {hold.pod.uid: hold.pod for hold in open_holds(cluster) if node in hold.nodes}
    for other, assumed_node in policy.assumed_pods(cluster):
        if assumed_node == node:
            coming[other.uid] = other
        else:
            coming.pop(other.uid, None)
    charges = (policy.charge(other, cluster) for uid, other in sorted(coming.items()) if uid != pod.uid)
    return [request for charge in charges if charge for request in charge.requests]
