"""An estimate of the scheduler's checks of a pod's claims. A claim's own label selector is not known."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from moorage.cluster.caching import cached
from moorage.cluster.kind import Index
from moorage.cluster.kinds import BOUND_PODS_IN_NAMESPACE, NODES, TERMINATING_PODS
from moorage.cluster.node import Node
from moorage.cluster.node_lookup import nodes_matching
from moorage.cluster.pod import Pod
from moorage.cluster.quantity import show_amount
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.cluster.volume_reach import NO_PROVISIONER, NODES_WITH_CAPACITY
from moorage.cluster.volumes import CLAIMS, STORAGE_CLASSES, VOLUMES, Claim, Volume

NO_VOLUME = "node has no available volume for one of the pod's claims"
NO_CAPACITY = "node's published storage capacity is too small for one of the pod's claims"
BEING_MADE_ELSEWHERE = "a volume for one of the pod's claims is being made for another node"
ANY_NODE = ""


def _is_available(volume: Volume) -> bool:
    """A hand-written volume has no phase."""
    return not volume.released and (volume.phase == "Available" or not (volume.phase or volume.claim_uid))


_AVAILABLE = Index(VOLUMES, lambda volume: volume.storage_class if _is_available(volume) else None)
_RESERVED = Index(VOLUMES, lambda volume: volume.claim if volume.claim and _is_available(volume) else None)


def unusable_claim(pod: Pod, cluster: Cluster) -> Rejection | None:
    """Why the scheduler gives up on the pod before it looks at any node."""
    faults = list(filter(None, (_fault(name, pod, cluster) for name in pod.claims)))
    remedy = " Also: ".join(dict.fromkeys(each.remedy for each in faults))
    return replace(faults[0], remedy=remedy) if faults else None


def _fault(name: str, pod: Pod, cluster: Cluster) -> Rejection | None:
    def fault(what: str, remedy: str) -> Rejection:
        return Rejection(f"one of the pod's claims {what}", name, remedy=remedy)

    claim = cluster.get(CLAIMS, pod.namespace, name)
    if claim is None:
        return fault("does not exist", _how_to_create(name, pod))
    if claim.deleting:
        return fault("is being deleted", f"Create the claim {name} again once it is gone.")
    if claim.phase == "Lost" or (claim.volume and claim.volume not in cluster.all(VOLUMES)):
        return fault(
            "has lost its volume", f"Restore the PersistentVolume {claim.volume}, or replace {name}."
        )
    storage_class = cluster.all(STORAGE_CLASSES).get(claim.storage_class)
    if claim.unbound and claim.storage_class and storage_class is None:
        return fault("has a class that does not exist", f"Create the StorageClass {claim.storage_class}.")
    if claim.unbound and not (storage_class and storage_class.waits):
        remedy = (
            f"Give {name} a volume. `kubectl describe pvc -n {pod.namespace} {name}` says why it has none."
        )
        return fault("is not bound, and does not wait for a pod", remedy)
    if "ReadWriteOncePod" in claim.modes:
        for other in (*cluster.find(BOUND_PODS_IN_NAMESPACE, pod.namespace), *cluster.find(TERMINATING_PODS)):
            if other.namespace == pod.namespace and name in other.claims and other.uid != pod.uid:
                return fault("is ReadWriteOncePod, and in use", f"Remove the pod {other.key}, which has it.")
    return None


def _how_to_create(name: str, pod: Pod) -> str:
    remedy = f"Create the PersistentVolumeClaim {name} in {pod.namespace}."
    if name.startswith(f"{pod.name}-"):
        return f"{remedy} But for an ephemeral volume Kubernetes does that, and the pod's Events say why not."
    return remedy


class NewVolume(NamedTuple):
    """What a claim that waits for its pod asks of a node."""

    size: int
    storage_class: str
    modes: tuple[str, ...]
    selected_node: str
    reserved: Volume | None
    """An available volume that names this claim, and so is the only one that it can get."""

    def takes(self, volume: Volume) -> bool:
        if self.reserved:
            return volume is self.reserved
        return not volume.claim and volume.size >= self.size and set(self.modes) <= set(volume.modes)


def new_volumes(pod: Pod, cluster: Cluster) -> tuple[NewVolume, ...]:
    """Smallest first, as the scheduler matches them."""
    claims = (cluster.get(CLAIMS, pod.namespace, name) for name in pod.claims)
    classes = cluster.all(STORAGE_CLASSES)
    waiting = (each for each in claims if each and each.unbound and each.storage_class in classes)
    return tuple(sorted((_new_volume(each, cluster) for each in waiting), key=lambda each: each.size))


def _new_volume(claim: Claim, cluster: Cluster) -> NewVolume:
    reserved = next((each for each in cluster.find(_RESERVED, claim.key) if each.serves(claim)), None)
    return NewVolume(claim.size, claim.storage_class, claim.modes, claim.selected_node, reserved)


def volume_obstacles(wanted: Sequence[NewVolume], node: Node, cluster: Cluster) -> Iterator[Rejection]:
    """Each claim needs an available volume of its own, or else a class that can make one for the node."""
    taken: set[str] = set()
    for each in wanted:
        if each.selected_node not in ("", node.name):
            remedy = "replace the claim, so that it gets a node anew"
            yield Rejection(BEING_MADE_ELSEWHERE, each.selected_node, 1, remedy)
            continue
        near = _available(cluster, each.storage_class) if not each.selected_node else {}
        free = (one for key in (node.name, ANY_NODE) for one in near.get(key, ()) if one.name not in taken)
        if volume := min(filter(each.takes, free), key=lambda volume: volume.size, default=None):
            taken.add(volume.name)
        elif why := _cannot_provision(each, node, cluster):
            yield why


def _cannot_provision(volume: NewVolume, node: Node, cluster: Cluster) -> Rejection | None:
    name = volume.storage_class
    if cluster.all(STORAGE_CLASSES)[name].provisioner == NO_PROVISIONER:
        needs = f"{show_amount('storage', volume.size)} of the class {name}"
        return Rejection(NO_VOLUME, f"needs {needs}", remedy=f"add a PersistentVolume with {needs} there")
    for find in NODES_WITH_CAPACITY:
        if (nodes := find(cluster, name, volume.size)) is not None and node.name not in nodes:
            needs = f"{show_amount('storage', volume.size)} of the class {name}"
            return Rejection(NO_CAPACITY, f"needs {needs}", remedy=f"free or add {needs} there")
    return None


@cached(VOLUMES, NODES)
def _available(cluster: Cluster, storage_class: str) -> Mapping[str, list[Volume]]:
    """A class's volumes that are not bound, by the nodes that reach them."""
    by_node: dict[str, list[Volume]] = {}
    for volume in cluster.find(_AVAILABLE, storage_class):
        reaches = (nodes_matching(cluster, term.labels) for term in volume.node_terms or ())
        for name in set[str]().union(*reaches) if volume.node_terms else (ANY_NODE,):
            by_node.setdefault(name, []).append(volume)
    return by_node
