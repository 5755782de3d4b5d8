"""Turns an object of another cluster into one that the sandbox accepts, and that is safe there."""

from collections.abc import Callable
from copy import deepcopy

from moorage.cluster.volume_reach import NO_PROVISIONER
from moorage.features.topology.keys import HEARTBEAT
from moorage_cli.sandbox.client import Object
from moorage_cli.simulate.objects import WORKLOADS, name_of

STAND_IN_DRIVER = "simulated.moorage.dev"

_METADATA = ("name", "uid", "labels", "annotations", "ownerReferences")


def is_over(item: Object) -> bool:
    """Whether it has finished or is being deleted, and so takes no part in what happens next."""
    status = item.get("status", {})
    if item["kind"] == "Job":
        ended = (each for each in status.get("conditions", ()) if each["type"] in ("Complete", "Failed"))
        if any(each["status"] == "True" for each in ended):
            return True
    if item["kind"] == "Pod" and status.get("phase") in ("Succeeded", "Failed"):
        return True
    # A volume or a node that is being deleted can stay in use for a long time.
    return item["kind"] in ("Pod", *WORKLOADS) and "deletionTimestamp" in item["metadata"]


def cleaned(original: Object) -> Object:
    """A copy. Its `status` is what has to be restored, and its UIDs are still the old ones."""
    item = deepcopy(original)
    item["metadata"] = {key: item["metadata"][key] for key in _METADATA if key in item["metadata"]}
    if namespace := name_of(original).namespace:
        item["metadata"]["namespace"] = namespace
    if clean := _BY_KIND.get(item["kind"]):
        clean(item)
    if not item.get("status") or item["apiVersion"].startswith("moorage.dev/"):
        item.pop("status", None)
    return item


def _keep_status(item: Object, *keys: str) -> None:
    item["status"] = {key: value for key, value in item.get("status", {}).items() if key in keys}


def _namespace(item: Object) -> None:
    # Pod security would refuse pods that are older than the label.
    labels = item["metadata"].get("labels", {})
    item["metadata"]["labels"] = {
        key: value for key, value in labels.items() if not key.startswith("pod-security.kubernetes.io/")
    }
    _keep_status(item)


def _pod(item: Object) -> None:
    spec = item.get("spec", {})
    spec.pop("ephemeralContainers", None)
    # A pod with no node starts afresh, so that its reason for waiting is this run's.
    _keep_status(item, *(("phase", "conditions", "startTime") if spec.get("nodeName") else ()))


def _workload(item: Object) -> None:
    item.get("spec", {}).pop("minReadySeconds", None)  # A pause in a rollout would pass for its end.
    # A Deployment that finds no available pods on record scales its old ReplicaSet down too far.
    counts = ("replicas", "readyReplicas", "availableReplicas")
    _keep_status(item, *(counts if item["kind"] == "ReplicaSet" else ()))


def _job(item: Object) -> None:
    spec = item.get("spec", {})
    if "selector" in spec:
        spec["manualSelector"] = True  # It names the old UID, as the pods' labels do.
    spec.pop("activeDeadlineSeconds", None)
    _keep_status(item, "succeeded", "completedIndexes")


def _volume(item: Object) -> None:
    spec = item.get("spec", {})
    if "csi" not in spec:
        # The controller manager reclaims these itself: it would delete a hostPath on this machine.
        spec["persistentVolumeReclaimPolicy"] = "Retain"
    _keep_status(item, "phase")


def _storage_class(item: Object) -> None:
    provisioner = item.get("provisioner", "")
    if provisioner.startswith("kubernetes.io/") and provisioner != NO_PROVISIONER:
        item["provisioner"] = STAND_IN_DRIVER  # A built-in one would call its storage system.


def _node_report(item: Object) -> None:
    item["metadata"].get("annotations", {}).pop(HEARTBEAT, None)  # No agent runs to keep it fresh.


_BY_KIND: dict[str, Callable[[Object], None]] = {
    "Namespace": _namespace,
    "Pod": _pod,
    **dict.fromkeys(("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"), _workload),
    "Job": _job,
    "PersistentVolume": _volume,
    "PersistentVolumeClaim": lambda item: _keep_status(item, "phase", "capacity", "accessModes"),
    "StorageClass": _storage_class,
    "CustomNodeResource": _node_report,
    # Their controllers write these anew.
    **dict.fromkeys(("PodDisruptionBudget", "NodeGroup", "PropagationPolicy"), _keep_status),
}
