"""The kinds that a simulation takes in, and the names of their objects."""

from collections.abc import Iterable
from typing import NamedTuple

from moorage.cluster.reading.meta import api_group
from moorage.cluster.record import object_key
from moorage.features.registry import RESOURCES
from moorage.kube.resources import METRICS_RESOURCES
from moorage_cli.sandbox.client import Object

CUSTOM_RESOURCES = [
    each
    for each in RESOURCES.values()
    if each.optional and each.group not in ("storage.k8s.io", "resource.k8s.io")
]

_BUILT_IN = {
    "": ("Namespace", "Node", "Pod", "PersistentVolumeClaim", "PersistentVolume", "LimitRange"),
    "apps": ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"),
    "batch": ("Job",),
    "node.k8s.io": ("RuntimeClass",),
    "policy": ("PodDisruptionBudget",),
    "scheduling.k8s.io": ("PriorityClass",),
    "storage.k8s.io": ("StorageClass", "CSIDriver", "CSINode", "CSIStorageCapacity"),
}
# A list of what may come in, because webhooks, APIServices and CRDs can make an API server call out.
_TAKEN = {(group, kind) for group, kinds in _BUILT_IN.items() for kind in kinds} | {
    (each.group, each.kind) for each in (*CUSTOM_RESOURCES, *METRICS_RESOURCES)
}
_CLUSTER_SCOPED = {"Namespace", "RuntimeClass", "PriorityClass", "CSINode"} | {
    each.kind for each in (*RESOURCES.values(), *METRICS_RESOURCES) if not each.namespaced
}

WORKLOADS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job")
SAMPLES = tuple(each.kind for each in METRICS_RESOURCES)
"""These are served, and not created."""


class Name(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {object_key(self.namespace, self.name)}"


def is_taken(item: Object) -> bool:
    """Whether the simulation loads this object, or the object that this owner reference names."""
    return (api_group(item["apiVersion"]), item["kind"]) in _TAKEN


def is_misspelt(item: Object) -> bool:
    """Whether an object that is not taken was meant to be, so that skipping it would mislead."""
    group, kind = api_group(item["apiVersion"]).lower(), item["kind"].lower()
    return group == "moorage.dev" or any((group, kind) == (each[0], each[1].lower()) for each in _TAKEN)


def name_of(item: Object) -> Name:
    metadata = item["metadata"]
    return _name(item["kind"], metadata.get("namespace", ""), metadata["name"])


def owner_name(item: Object, reference: Object) -> Name:
    return _name(reference["kind"], item["metadata"].get("namespace", ""), reference["name"])


def controller_of(item: Object) -> Name | None:
    references = item["metadata"].get("ownerReferences", ())
    return next((owner_name(item, each) for each in references if each.get("controller")), None)


def of_kind(items: Iterable[Object], *kinds: str) -> list[Object]:
    return [item for item in items if item["kind"] in kinds]


def _name(kind: str, namespace: str, name: str) -> Name:
    return Name(kind, "" if kind in _CLUSTER_SCOPED else namespace or "default", name)
