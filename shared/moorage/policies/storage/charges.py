"""Everything that takes space on a node, each thing once, derived from the current objects."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from moorage.model.cluster import Cluster
from moorage.model.pod import Pod
from moorage.model.storage.grants import ALLOCATIONS_ON_NODE
from moorage.model.storage.objects import Claim, Volume
from moorage.model.storage.report import OPEN_LOCAL_TYPES
from moorage.model.storage.watched import CLAIMS_ON_NODE, STORAGE_CLASSES, VOLUMES, VOLUMES_ON_NODE
from moorage.policies.storage.demand import VolumeRequest, claim_request, claims_of, inline_request, type_of


class Charge(NamedTuple):
    request: VolumeRequest
    """With no pool if the driver has yet to ask for one."""
    volume: str = ""
    """A name for the volume, once it exists."""
    allocated: bool = False
    recorded: str = ""
    """The pool that an annotation on the claim names, for a claim that has no other."""
    created: float = 0
    released: bool = False
    retained: bool = False
    of_pod: bool = False
    """It goes when its pod does."""
    presumed: bool = False
    """Its pod is bound here, but the claim has no selected node. If no scheduler bound it, it never will."""
    growth: int = 0
    """The part of its size that an expansion has yet to add."""


def charges_on(node: str, aliases: Collection[str], pods: Collection[Pod], cluster: Cluster) -> list[Charge]:
    """A claim's charge passes to its allocation and then to its volume.

    Claims, volumes and pods come from separate watches, so a later stage may show before an earlier one.
    `aliases` are the label values by which a volume's affinity may name the node, its name included.
    """
    claims = {claim.key: claim for claim in cluster.find(CLAIMS_ON_NODE, node)}
    for pod in pods:
        if pod.claims:
            # Its binding has ended the pod's hold, perhaps before the watch shows the claim's selected node.
            claims |= {
                claim.key: claim
                for claim in claims_of(pod, cluster)
                if claim.unbound and not claim.selected_node
            }
    charges, served = [], set()
    for volume in (each for alias in aliases for each in cluster.find(VOLUMES_ON_NODE, alias)):
        claim = claims.get(volume.claim)
        if charge := _of_volume(volume, claim if claim and volume.serves(claim) else None, cluster):
            charges.append(charge)
            served.add(charge.request.claim)
    for allocation in cluster.find(ALLOCATIONS_ON_NODE, node):
        if allocation.uid not in served:
            request = VolumeRequest(allocation.type, allocation.size, allocation.pool, claim=allocation.uid)
            charges.append(Charge(request, allocated=True))
            served.add(allocation.uid)
    unserved = (claim for claim in claims.values() if claim.uid not in served)
    return [*charges, *_of_claims(unserved, node, cluster), *_of_inline_volumes(pods)]


def _of_volume(volume: Volume, claim: Claim | None, cluster: Cluster) -> Charge | None:
    storage_class = cluster.all(STORAGE_CLASSES).get(volume.storage_class)
    # An expansion takes its space before the volume's capacity says so.
    size = 0 if volume.read_only else max(volume.size, claim.size if claim else 0)
    uid = claim.uid if claim else volume.claim_uid
    if volume.type in OPEN_LOCAL_TYPES and volume.pool:
        request = VolumeRequest(volume.type, size, volume.pool, claim=uid)
    elif storage_class and type_of(storage_class, cluster) == "CSI":
        request = VolumeRequest("CSI", size, storage_class.backing, claim=uid)
    else:
        return None
    return Charge(
        request,
        volume.name,
        created=volume.created,
        released=volume.released,
        retained=volume.retained,
        growth=max(0, size - volume.size),
    )


def _of_claims(claims: Iterable[Claim], node: str, cluster: Cluster) -> Iterator[Charge]:
    for claim in sorted(claims, key=lambda claim: claim.key):
        if claim.phase == "Lost" or claim.volume in cluster.all(VOLUMES):
            continue
        request = claim_request(claim, cluster)
        if isinstance(request, VolumeRequest) and request.size:
            recorded = claim.recorded
            is_its_own = recorded is not None and (recorded.uid, recorded.node) == (claim.uid, node)
            pool = recorded.pool if recorded and is_its_own else ""
            yield Charge(
                request._replace(claim=claim.uid),
                claim.volume,
                recorded=pool,
                presumed=not claim.selected_node,
            )


def _of_inline_volumes(pods: Iterable[Pod]) -> Iterator[Charge]:
    for pod in pods:
        for volume in pod.inline_volumes:
            if isinstance(request := inline_request(volume), VolumeRequest):
                yield Charge(
                    request, f"{pod.uid}/{volume.name}" if pod.phase == "Running" else "", of_pod=True
                )
