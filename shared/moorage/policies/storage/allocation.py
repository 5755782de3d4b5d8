"""Chooses the pools for a pod's claims when open-local's driver asks about one of them."""

from dataclasses import dataclass
from typing import NamedTuple

from moorage.model.cluster import Cluster
from moorage.model.pod import Pod
from moorage.model.policy import Rejection, Unseen
from moorage.model.storage.grants import ALLOCATIONS, Allocation
from moorage.model.storage.objects import Claim
from moorage.model.storage.report import OPEN_LOCAL_TYPES
from moorage.model.storage.watched import CLAIMS, VOLUMES
from moorage.policies.storage.demand import Want, claim_want, claims_of, users_of, wants_of
from moorage.policies.storage.placement import place
from moorage.policies.storage.policy import LocalStorage, unsuitable
from moorage.policies.storage.stock import Stock


@dataclass(frozen=True)
class NoSpace(Rejection):
    """The pod has to go elsewhere. After any other refusal, asking again may succeed."""


class Allocated(NamedTuple):
    answer: Allocation
    new: tuple[Allocation, ...] = ()
    """To be recorded, all or none, before the answer is given."""


def allocate(
    policy: LocalStorage, cluster: Cluster, claim_key: str, node: str, attempt: int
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
    want = claim_want(claim, cluster)
    if isinstance(want, Rejection):
        return want
    if want is None or want.type == "CSI" or want.only_on:
        return Rejection("the claim takes no space from open-local")
    pod = min(users_of(claim, cluster), key=lambda pod: (pod.created, pod.name), default=None)
    if pod is None:
        return Unseen("Moorage has not seen a pod that uses the claim")
    new = _for_pod(policy, cluster, pod, policy.stock(node, cluster), attempt)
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
    policy: LocalStorage, cluster: Cluster, pod: Pod, stock: Stock, attempt: int
) -> tuple[Allocation, ...] | Rejection:
    wants = wants_of(pod, cluster)
    if isinstance(wants, Rejection):
        return wants
    claims = {}
    for claim in claims_of(pod, cluster):
        want = claim_want(claim, cluster) if claim.unbound else None
        if isinstance(want, Want) and want.type != "CSI":
            if claim.selected_node != stock.node:
                return Unseen("another claim of the pod does not have that selected node", claim.name)
            claims[claim.uid] = claim
    # The inline volumes of a bound pod are in the stock already.
    wants = tuple(want for want in wants if want.type != "CSI" and (want.claim or not pod.node))
    pools = unsuitable(wants, stock) or _choose_pools(policy, cluster, pod, wants, stock)
    if isinstance(pools, Rejection):
        return pools
    return tuple(
        Allocation(attempt, claims[want.claim].key, want.claim, stock.node, want.type, pool, want.size)
        for want in wants
        if want.size and (pool := pools.get(want.claim))
    )


def _choose_pools(
    policy: LocalStorage, cluster: Cluster, pod: Pod, wants: tuple[Want, ...], stock: Stock
) -> dict[str, str] | NoSpace:
    """By claim UID. It leaves room for all that the filter has let in, or failing that, comes first."""
    wants, held = stock.to_make(wants, _held(policy, cluster, pod, stock.node))
    own, loose = stock.split(wants)
    for others in (loose + held, loose, ()):
        found = place(stock.pools, own, others, policy.strategy)
        if not isinstance(found, Rejection):
            settled = {uid: charge.want.pool for uid, charge in stock.placed.items()}
            return settled | {
                want.claim: pool.name for want, pool in zip(own, found, strict=True) if want.claim
            }
    assert isinstance(found, Rejection)
    return NoSpace(found.reason, found.detail)


def _held(policy: LocalStorage, cluster: Cluster, pod: Pod, node: str) -> list[Want]:
    """What other pods that could land on the node have not charged to it yet."""
    coming = {hold.pod.uid: hold.pod for hold in cluster.open_holds() if node in hold.nodes}
    for other, landing in policy.landings(cluster):
        if landing == node:
            coming[other.uid] = other
        else:
            coming.pop(other.uid, None)
    charges = (policy.charge(other, cluster) for uid, other in sorted(coming.items()) if uid != pod.uid)
    return [want for charge in charges if charge for want in charge.wants]
