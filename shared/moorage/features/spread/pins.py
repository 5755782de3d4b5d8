"""Where a pinned pod counts under a spread policy, and what its replacement would be."""

import dataclasses
from functools import lru_cache

from msgspec.structs import replace

from moorage.cluster.pod import GATE, Pod
from moorage.cluster.selector import Selector, is_satisfiable
from moorage.cluster.state import Cluster
from moorage.features.spread.cohort import Cohort
from moorage.features.spread.demand import SpreadDemand
from moorage.features.spread.plan import Plan
from moorage.framework.pinned import added_affinity, pinned_group, unpinned
from moorage.framework.quota import GroupCounts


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


def avoidance_key(cohort: Cohort, group: str) -> str:
    return f"{cohort.namespace}/{cohort.kind}/{cohort.name}/{group}"


def tolerating_all(pod: Pod, plan: Plan) -> Pod:
    """The pod with the tolerations of every group, for an estimate of where it would find room."""
    more = (each for share in plan.shares for each in plan.tolerations(share.name))
    return replace(pod, tolerations=(*pod.tolerations, *more))


def replacement_of(pod: Pod) -> Pod:
    """The gated pod that a controller would create in this one's place."""
    return replace(unpinned(pod), gates=(GATE,), node="")
