"""Gated pods as the API server has them, and the patch that lifts the gate."""

from collections.abc import Mapping
from typing import Any

import msgspec

from moorage.cluster.kind import Kind
from moorage.cluster.pod import GATE, Pod
from moorage.cluster.reading.pod import reduce_pod
from moorage.cluster.record import Record
from moorage.framework.quota import AFFINITY_ANNOTATION, PIN_ANNOTATIONS, Pinning
from moorage.kube.resource import Resource

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_KUEUE = "kueue.x-k8s.io/"


class GatedPod(Record, frozen=True):
    """A pod, with the two lists that a patch has to repeat exactly as they are."""

    pod: Pod
    terms: list[dict[str, Any]]
    tolerations: list[dict[str, Any]]


def waits_for_kueue(pod: Pod) -> bool:
    """Kueue adds a node selector as it admits a pod, so Moorage chooses after that.

    It waits for no other gate. Volcano lifts its own only when none else is left.
    """
    return any(gate.startswith(_KUEUE) for gate in pod.gates)


def reduce_gated_pod(raw: bytes | msgspec.Raw) -> GatedPod | None:
    if GATE.encode() not in bytes(raw) or not (pod := reduce_pod(raw)).gated or not pod.pending:
        return None
    spec = msgspec.json.decode(raw)["spec"]
    required = spec.get("affinity", {}).get("nodeAffinity", {}).get(_REQUIRED, {})
    return GatedPod(pod, required.get("nodeSelectorTerms", []), spec.get("tolerations", []))


GATED = Kind("pods", GatedPod)
GATED_RESOURCE = Resource(GATED, "v1", "Pod", reduce_gated_pod, fields="spec.nodeName=")


def ungating_patch(gated: GatedPod, pinning: Pinning | None = None) -> dict[str, Any]:
    """A merge patch that lifts Moorage's gate and no other. It applies only to this version of the pod."""
    pod = gated.pod
    others = [{"name": gate} for gate in pod.gates if gate != GATE]
    spec: dict[str, Any] = {"schedulingGates": others or None}
    annotations: Mapping[str, str | None] = dict.fromkeys(PIN_ANNOTATIONS)
    if pinning:
        annotations = {**annotations, **pinning.annotations}
        if added := msgspec.to_builtins(list(pinning.requirements)):
            annotations = {**annotations, AFFINITY_ANNOTATION: msgspec.json.encode(added).decode()}
            terms = [_narrowed(term, added) for term in gated.terms] or [{"matchExpressions": added}]
            spec["affinity"] = {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": terms}}}
        if missing := [each for each in pinning.tolerations if each not in pod.tolerations]:
            spec["tolerations"] = [*gated.tolerations, *msgspec.to_builtins(missing)]
    metadata = {"uid": pod.uid, "resourceVersion": pod.version, "annotations": annotations}
    return {"metadata": metadata, "spec": spec}


def _narrowed(term: dict[str, Any], added: list[Any]) -> dict[str, Any]:
    """Terms are alternatives, so each gets the group's expressions. An empty term must stay empty."""
    return (
        term | {"matchExpressions": [*term.get("matchExpressions", ()), *added]}
        if any(term.values())
        else term
    )
