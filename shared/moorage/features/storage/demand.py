"""What a pod's volumes ask of a node."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from moorage.cluster.caching import cached
from moorage.cluster.kinds import PODS_ON_NODE
from moorage.cluster.pod import InlineVolume, Pod
from moorage.cluster.quantity import amount
from moorage.cluster.rejection import Rejection, Unseen
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import CLAIMS, STORAGE_CLASSES, VOLUMES, Claim, StorageClass
from moorage.features.storage.drivers import driver_of
from moorage.features.storage.records import (
    BLOCK,
    CSI_DRIVERS,
    OPEN_LOCAL_DRIVERS,
    OPEN_LOCAL_TYPES,
    PENDING_PODS_OF_CLAIM,
    SNAPSHOT_CLASSES,
    SNAPSHOTS,
    WHOLE_TYPES,
    PoolType,
)

UNSEEN_CLAIM = "Moorage has not seen the pod's claim"
DELETED_CLAIM = "Moorage has seen only a deleted claim of that name"

MEDIA = ("ssd", "hdd")
DEFAULT_INLINE_SIZE = "1Gi"
_TRUE = ("1", "t", "T", "true", "True", "TRUE")
"""Go's spellings."""


class VolumeRequest(NamedTuple):
    """One volume that has yet to be made."""

    type: PoolType
    size: int
    """The bytes that it takes, after the driver has rounded the request up."""
    pool: str = ""
    """The pool's name, or "" if any pool of that type and media will do."""
    media: str = ""
    spdk: bool = False
    storage_class: str = ""
    """The class's name, or "" for an inline volume."""
    only_on: str = ""
    """The node of a read-only restore, which takes no space."""
    claim: str = ""
    """The claim's UID if it has a selected node or several pods. Without it, replicas share answers."""
    modes: tuple[str, ...] = ()
    """What an existing volume must offer to serve it. Empty if none can, as once a node is selected."""
    requested: int = 0
    """The bytes that its claim asks for, which an existing volume must have to serve it."""
    candidates: tuple[str, ...] = ()
    """The pools of which a CSI driver will pick one, if `pool` is empty."""
    overlap: bool = False
    """`pool` is another class's, which the volume may take space from. It needs no room there."""

    def may_use(self, pool_type: PoolType, pool: str) -> bool:
        return pool_type == self.type and (pool == self.pool or pool in self.candidates)


def claims_of(pod: Pod, cluster: Cluster) -> Iterator[Claim]:
    """The pod's claims that the watch has shown."""
    return filter(None, (cluster.get(CLAIMS, pod.namespace, name) for name in pod.claims))


def users_of(claim: Claim, cluster: Cluster) -> Collection[Pod]:
    """The pods that wait for a claim with a selected node: pending ones, or else those bound there."""
    return cluster.find(PENDING_PODS_OF_CLAIM, (claim.namespace, claim.name)) or [
        pod
        for pod in cluster.find(PODS_ON_NODE, claim.selected_node)
        if pod.namespace == claim.namespace and claim.name in pod.claims
    ]


def requests_of(pod: Pod, cluster: Cluster) -> tuple[VolumeRequest, ...] | Rejection:
    """The pod's local volumes, sorted so that their order in the pod decides nothing."""
    found = [inline_request(volume) for volume in pod.inline_volumes]
    for name in pod.claims:
        claim = cluster.get(CLAIMS, pod.namespace, name)
        if claim is None or claim.deleting:
            # No scheduler asks about a claim that is being deleted, so its successor is on the way.
            if has_local_class(cluster):
                return Unseen(DELETED_CLAIM if claim else UNSEEN_CLAIM, name)
        elif claim.unbound:
            found.append(claim_request(claim, cluster))
    return next((each for each in found if isinstance(each, Rejection)), None) or valid(found)


@cached(STORAGE_CLASSES, CSI_DRIVERS)
def has_local_class(cluster: Cluster) -> bool:
    return any(type_of(each, cluster) for each in cluster.all(STORAGE_CLASSES).values())


def unselected_requests(pod: Pod, cluster: Cluster) -> tuple[VolumeRequest, ...]:
    """What only the pod can be charged for. A claim with a selected node is charged there by itself."""
    claims = [claim for claim in claims_of(pod, cluster) if claim.unbound and not claim.selected_node]
    return valid(
        [*map(inline_request, pod.inline_volumes), *(claim_request(claim, cluster) for claim in claims)]
    )


def valid(found: Iterable[VolumeRequest | Rejection | None]) -> tuple[VolumeRequest, ...]:
    return tuple(sorted(each for each in found if isinstance(each, VolumeRequest)))


def inline_request(volume: InlineVolume) -> VolumeRequest | Rejection | None:
    if volume.driver not in OPEN_LOCAL_DRIVERS:
        return None
    attributes = volume.attributes
    if not attributes.get("vgName"):
        return Rejection("an inline volume has no vgName attribute", volume.name)
    try:
        size = amount("storage", attributes.get("size") or DEFAULT_INLINE_SIZE)
    except ValueError as error:
        return Rejection("an inline volume has an invalid size", f"{volume.name}: {error}")
    if size <= 0:
        return Rejection("an inline volume has an invalid size", f"{volume.name}: it must be above zero")
    size = driver_of(volume.driver).volume_size(size, {"volumeType": "LVM"}, is_block=False)
    return VolumeRequest("LVM", size, attributes["vgName"], spdk=attributes.get("spdk") in _TRUE)


def claim_request(claim: Claim, cluster: Cluster) -> VolumeRequest | Rejection | None:
    """What a claim asks for. None means that it is not local storage, or has no class that exists."""
    storage_class = cluster.all(STORAGE_CLASSES).get(claim.storage_class)
    pool_type = type_of(storage_class, cluster) if storage_class else None
    if storage_class is None or pool_type is None:
        return None
    if not claim.size:
        return Rejection("a claim has no size in resources.requests.storage", claim.name)
    is_shared = len(cluster.find(PENDING_PODS_OF_CLAIM, (claim.namespace, claim.name))) > 1
    driver, parameters = driver_of(storage_class.provisioner), storage_class.parameters
    request = VolumeRequest(
        pool_type,
        driver.volume_size(claim.size, parameters, is_block=BLOCK in claim.modes),
        storage_class=storage_class.name,
        claim=claim.uid if claim.selected_node or is_shared else "",
        modes=() if claim.selected_node else claim.modes,
        requested=claim.size,
    )
    if pool_type == "CSI":
        return request._replace(pool=storage_class.backing)
    spdk = parameters.get("spdk") in _TRUE
    if pool_type in WHOLE_TYPES:
        if parameters.get("mediaType") not in MEDIA:
            return Rejection("a storage class needs the parameter mediaType, ssd or hdd", storage_class.name)
        return request._replace(media=parameters["mediaType"], spdk=spdk)
    source_node = _read_only_source(claim, cluster)
    if source_node is None:
        return request._replace(pool=parameters.get("vgName", ""), spdk=spdk)
    if not source_node:
        return Rejection("the source claim of a read-only snapshot is missing or on no node", claim.snapshot)
    return VolumeRequest("LVM", 0, spdk=spdk, only_on=source_node, claim=request.claim)


def type_of(storage_class: StorageClass, cluster: Cluster) -> PoolType | None:
    if storage_class.provisioner in OPEN_LOCAL_DRIVERS:
        named = storage_class.parameters.get("volumeType")
        return next((each for each in OPEN_LOCAL_TYPES if each == named), None)
    driver = cluster.all(CSI_DRIVERS).get(storage_class.provisioner)
    return "CSI" if storage_class.waits and driver and driver.publishes_capacity else None


def _read_only_source(claim: Claim, cluster: Cluster) -> str | None:
    """The node of the read-only snapshot that the claim restores: "" if unknown, None if it has none."""
    snapshot = cluster.get(SNAPSHOTS, claim.namespace, claim.snapshot) if claim.snapshot else None
    snapshot_class = cluster.all(SNAPSHOT_CLASSES).get(snapshot.snapshot_class) if snapshot else None
    if snapshot is None or snapshot_class is None or not snapshot_class.read_only:
        return None
    source = cluster.get(CLAIMS, claim.namespace, snapshot.source_claim)
    if source is None:
        return ""
    volume = cluster.all(VOLUMES).get(source.volume)
    return source.selected_node or (volume.node if volume else "")
