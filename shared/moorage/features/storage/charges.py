"""Everything that takes space on a node, each thing once, derived from the current objects."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import STORAGE_CLASSES, VOLUMES, Claim, Volume
from moorage.features.storage.demand import VolumeRequest, claim_request, claims_of, inline_request, type_of
from moorage.features.storage.drivers import driver_of
from moorage.features.storage.grants import ALLOCATIONS_ON_NODE, Allocation
from moorage.features.storage.records import (
    BLOCK,
    CLAIMS_ON_NODE,
    OPEN_LOCAL_DRIVERS,
    OPEN_LOCAL_TYPES,
    VOLUMES_ON_NODE,
)


class Charge(NamedTuple):
    request: VolumeRequest
    """What the volume takes. The request has no pool if the driver has yet to ask for one."""
    volume: str = ""
    """A name for the volume, once it exists."""
    allocated: bool = False
    recorded: str = ""
    """The pool that an annotation on the claim names, for a claim that has no other."""
    created: float = 0
    released: bool = False
    retained: bool = False
    of_pod: bool = False
    """Whether the volume is deleted with its pod."""
    presumed: bool = False
    """Whether only its bound pod puts the claim here. It gets no selected node if no scheduler bound it."""
    growth: int = 0
    """The part of its size that an expansion has yet to add."""
    chosen_pool: str = ""
    """The pool that a CSI driver picked, as its PersistentVolume names it."""
    uncertain: bool = False
    """The volume may never lower the pool's published capacity: it is thin, or may be in another pool."""


def charges_on(node: str, aliases: Collection[str], pods: Collection[Pod], cluster: Cluster) -> list[Charge]:
    """`aliases` are the label values by which a volume's affinity may name the node, its name included."""
    presumed = [claim for pod in pods if pod.claims for claim in unselected_claims(pod, cluster)]
    charges = charges_of(
        [*cluster.find(CLAIMS_ON_NODE, node), *presumed],
        [volume for alias in aliases for volume in cluster.find(VOLUMES_ON_NODE, alias)],
        cluster.find(ALLOCATIONS_ON_NODE, node),
        cluster,
    )
    return [*charges, *_of_inline_volumes(pods)]


def unselected_claims(pod: Pod, cluster: Cluster) -> Iterator[Claim]:
    """A pod's binding ends its hold, perhaps before the watch shows the selected node of these claims."""
    return (claim for claim in claims_of(pod, cluster) if claim.unbound and not claim.selected_node)


def charges_of(
    selected: Iterable[Claim], pinned: Iterable[Volume], allocations: Iterable[Allocation], cluster: Cluster
) -> list[Charge]:
    """A claim's charge passes to its allocation and then to its volume.

    Claims, volumes and pods come from separate watches, so a later stage may show before an earlier one.
    """
    claims = {claim.key: claim for claim in selected}
    volumes = {volume.name: volume for volume in pinned}
    charges, served = [], set()
    for volume in (*volumes.values(), *_unpinned_volumes(claims.values(), volumes, cluster)):
        claim = claims.get(volume.claim)
        if charge := _of_volume(volume, claim if claim and volume.serves(claim) else None, cluster):
            # An unpinned volume is lost from sight with its claim, which is before its space is freed.
            charges.append(charge if volume.name in volumes else charge._replace(retained=True))
            served.add(charge.request.claim)
    for allocation in allocations:
        if allocation.uid not in served:
            request = VolumeRequest(allocation.type, allocation.size, allocation.pool, claim=allocation.uid)
            charges.append(Charge(request, allocated=True))
            served.add(allocation.uid)
    return [*charges, *_of_claims((claim for claim in claims.values() if claim.uid not in served), cluster)]


def _unpinned_volumes(claims: Iterable[Claim], found: Collection[str], cluster: Cluster) -> Iterator[Volume]:
    """Volumes whose node affinity is missing or names no node. Their claim's selected node stands in."""
    for claim in claims:
        volume = None if claim.volume in found else cluster.all(VOLUMES).get(claim.volume)
        if volume and volume.node not in cluster.nodes and not volume.type:
            yield volume


def _of_volume(volume: Volume, claim: Claim | None, cluster: Cluster) -> Charge | None:
    storage_class = cluster.all(STORAGE_CLASSES).get(volume.storage_class)
    uid = claim.uid if claim else volume.claim_uid
    current, target = (0, 0) if volume.read_only else current_and_target_size(volume, claim)
    if volume.type in OPEN_LOCAL_TYPES and volume.pool:
        driver, parameters = driver_of(OPEN_LOCAL_DRIVERS[0]), {"volumeType": str(volume.type)}
        pool_type, pool, class_name = volume.type, volume.pool, ""
    elif storage_class and type_of(storage_class, cluster) == "CSI":
        driver, parameters = driver_of(storage_class.provisioner), storage_class.parameters
        pool_type, pool, class_name = "CSI", storage_class.backing, storage_class.name
    else:
        return None
    is_block = BLOCK in volume.modes
    size = driver.volume_size(target, parameters, is_block=is_block)
    return Charge(
        VolumeRequest(pool_type, size, pool, storage_class=class_name, claim=uid),
        volume.name,
        created=volume.created,
        released=volume.released,
        retained=volume.retained,
        growth=0 if current == target else size - driver.volume_size(current, parameters, is_block=is_block),
        chosen_pool=volume.pool,
        uncertain=storage_class is not None and storage_class.thin,
    )


def current_and_target_size(volume: Volume, claim: Claim | None) -> tuple[int, int]:
    """An expansion takes its space before any object says so, and may fail after the volume says so.

    OpenEBS, for one, raises the PersistentVolume's capacity before the node has tried to grow the volume.
    Only the claim's status shows that an expansion is complete.
    """
    if claim is None:
        return volume.size, volume.size
    current = min(volume.size, claim.capacity or volume.size)
    return current, max(volume.size, 0 if claim.expansion_refused else claim.size)


def _of_claims(claims: Iterable[Claim], cluster: Cluster) -> Iterator[Charge]:
    for claim in sorted(claims, key=lambda claim: claim.key):
        if claim.phase == "Lost" or claim.volume in cluster.all(VOLUMES):
            continue
        request = claim_request(claim, cluster)
        if isinstance(request, VolumeRequest) and request.size:
            record = claim.recorded
            is_its_own = record is not None and (record.uid, record.node) == (claim.uid, claim.selected_node)
            yield Charge(
                request._replace(claim=claim.uid),
                claim.volume,
                recorded=record.pool if record and is_its_own and request.type != "CSI" else "",
                presumed=not claim.selected_node,
                uncertain=cluster.all(STORAGE_CLASSES)[claim.storage_class].thin,
            )


def _of_inline_volumes(pods: Iterable[Pod]) -> Iterator[Charge]:
    for pod in pods:
        for volume in pod.inline_volumes:
            if isinstance(request := inline_request(volume), VolumeRequest):
                name = f"{pod.uid}/{volume.name}" if pod.phase == "Running" else ""
                yield Charge(request, name, of_pod=True)
