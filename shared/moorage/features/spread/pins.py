"""What a pinned pod's annotations say. They are the record of its group, so it survives Redis."""

import dataclasses
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from moorage.cluster.pod import GATE, NodeTerm, Pod
from moorage.cluster.selector import Selector, is_satisfiable
from moorage.cluster.state import Cluster
from moorage.features.spread.cohort import Cohort
from moorage.features.spread.demand import SpreadDemand
from moorage.features.spread.plan import Plan
from moorage.framework.quota import AFFINITY_ANNOTATION, GROUP_ANNOTATION, GroupCounts

_decode_selector = msgspec.json.Decoder(Selector).decode


def pinned_group(pod: Pod) -> str:
    """Empty if the pod is not pinned. A gated pod may have copied the annotation from another."""
    return "" if pod.gated else pod.annotations.get(GROUP_ANNOTATION, "")


def added_affinity(pod: Pod) -> Selector:
    try:
        return _decode_selector(pod.annotations.get(AFFINITY_ANNOTATION, "[]"))
    except (msgspec.DecodeError, RecursionError):
        return ()


def pinned_subgroups(pod: Pod, demand: SpreadDemand) -> list[str]:
    """Where a pinned pod could land. That goes by its affinity, since the policy may have changed since."""
    added = added_affinity(pod)
    zones = (each.values for each in added if (each.key, each.operator) == (demand.zone_key, "In"))
    zone = next((values[0] for values in zones if len(values) == 1), "")
    return [demand.subgroup(group, zone) for group in reachable_groups(demand.plan, added)]


@lru_cache(maxsize=1024)
def reachable_groups(plan: Plan, affinity: Selector) -> list[str]:
    return [name for name, own in plan.affinities.items() if is_satisfiable((*affinity, *own))]


def awaits_its_node(pod: Pod, cluster: Cluster) -> bool:
    """Whether a pod is pinned and has no node yet. The watch may show a pod before it shows its new node."""
    return pod.active and pod.node not in cluster.nodes and bool(pinned_group(pod))


def with_pinned_pods(counts: GroupCounts, demand: SpreadDemand, pod: Pod, cohort: Cohort) -> GroupCounts:
    """Count the cohort's pinned pods that have no node yet, as if they were held."""
    pinned = [
        (each, pinned_subgroups(each, demand))
        for each in (cohort.pods(counts.cluster) if demand.plan.pins_pods else ())
        if each.uid != pod.uid and awaits_its_node(each, counts.cluster)
    ]
    return dataclasses.replace(counts, in_flight=[*pinned, *counts.in_flight])


def unpinned(pod: Pod) -> Pod:
    """The pod with only its own node affinity, as its replacement will have it."""
    added = added_affinity(pod) if pinned_group(pod) else ()
    if not added or not pod.node_terms:
        return pod
    terms = (NodeTerm(term.labels[: -len(added)], term.fields) for term in pod.node_terms)
    return replace(pod, node_terms=tuple(terms))


def avoidance_key(cohort: Cohort, group: str) -> str:
    return f"{cohort.namespace}/{cohort.kind}/{cohort.name}/{group}"


def tolerating_all(pod: Pod, plan: Plan) -> Pod:
    """The pod with the tolerations of every group, for an estimate of where it would find room."""
    more = (each for share in plan.shares for each in plan.tolerations(share.name))
    return replace(pod, tolerations=(*pod.tolerations, *more))


def replacement_of(pod: Pod) -> Pod:
    """The gated pod that a controller would create in this one's place."""
    return replace(unpinned(pod), gates=(GATE,), node="")
