"""What a pinned pod's annotations say. They are the record of its group, so it survives Redis."""

import msgspec
from msgspec.structs import replace

from moorage.cluster.pod import NodeTerm, Pod
from moorage.cluster.selector import Selector
from moorage.framework.quota import AFFINITY_ANNOTATION, GROUP_ANNOTATION

_decode_selector = msgspec.json.Decoder(Selector).decode


def pinned_group(pod: Pod) -> str:
    """Empty if the pod is not pinned. A gated pod may have copied the annotation from another."""
    return "" if pod.gated else pod.annotations.get(GROUP_ANNOTATION, "")


def added_affinity(pod: Pod) -> Selector:
    try:
        return _decode_selector(pod.annotations.get(AFFINITY_ANNOTATION, "[]"))
    except (msgspec.DecodeError, RecursionError):
        return ()


def unpinned(pod: Pod) -> Pod:
    """The pod with only its own node affinity, as its replacement will have it."""
    added = added_affinity(pod) if pinned_group(pod) else ()
    if not added or not pod.node_terms:
        return pod
    terms = (NodeTerm(term.labels[: -len(added)], term.fields) for term in pod.node_terms)
    return replace(pod, node_terms=tuple(terms))
