"""Chooses the group of a gated pod. Unlike at scheduling, a group needs neither room nor any node."""

from dataclasses import replace

import msgspec

from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection, Unseen
from moorage.cluster.selector import Requirement
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import CLAIMS, STORAGE_CLASSES, VOLUMES
from moorage.features.spread.cohort import Cohort
from moorage.features.spread.costs import COST, is_users, next_cost
from moorage.features.spread.demand import OUTSIDE, SpreadDemand
from moorage.features.spread.pins import added_affinity, avoidance_key, pinned_group
from moorage.features.spread.quota import GroupChoice
from moorage.features.spread.records import AVOIDED_GROUPS, OUR_COST
from moorage.framework.neighbours import Neighbours
from moorage.framework.quota import AFFINITY_ANNOTATION, GROUP_ANNOTATION, GroupCounts, Pinning, Quota

ALL_AT_MAX = "every group that the pod can use is at its max"


class GateChoice(GroupChoice):
    def __init__(self, demand: SpreadDemand, pod: Pod, cohort: Cohort, counts: GroupCounts) -> None:
        pinned = [
            (each, (demand.subgroup(group, _pinned_zone(each, demand)),))
            for each in cohort.pods(counts.cluster)
            # The watch may show a pod on a new node before it shows that node.
            if each.active and each.node not in counts.cluster.nodes and each.uid != pod.uid
            if (group := pinned_group(each))
        ]
        groups = {*counts.groups, *(demand.subgroup(share.name, "") for share in demand.plan.shares)}
        super().__init__(
            demand, pod, cohort, replace(counts, groups=groups, in_flight=[*pinned, *counts.in_flight])
        )

    def quota(self, overflow_after: float) -> Quota:
        """`open` has the one subgroup that the pod is pinned to, and `fallback` those it may overflow to."""
        if self._usability.needs_other_nodes:
            return Quota([OUTSIDE], {})
        wanted = self._wanted(self._limits)
        subgroups = [self._demand.subgroup(share.name, "") for share in self._short(wanted)]
        neighbours = Neighbours(self._pod, self._counts.cluster, self._counts.without, any_host=True)
        found = self._within_pod_rules(neighbours) if neighbours.restricts else None
        # In a rolling update old pods are in the way only for a moment, so the weights do not yield to them.
        if found and (found[0] == wanted or not self._tally.has_other_revisions):
            wanted, subgroups = found[0], [*found[1], *subgroups]
        spare = dict.fromkeys(map(self._demand.group_of, self._fallback(wanted, is_obstructed=False)))
        fallback = [self._demand.subgroup(name, "") for name in spare if name not in self._usability.unusable]
        best = next((each for each in (*subgroups, *fallback) if not self._is_avoided(each)), None)
        if not subgroups:  # Only groups of weight 0 are left, which take overflow alone.
            best = best or next(iter(fallback), None)
        if (best := best or next(iter(subgroups), None)) is None:
            reasons = (self._why_closed(share, wanted[share.name]).detail for share in self._plan.shares)
            return Quota([], {self._plan.title: Rejection(ALL_AT_MAX, "; ".join(reasons))})
        return Quota(
            [best], {}, fallback=fallback, overflow_after=overflow_after, pinning=self._pinning(best)
        )

    def _is_avoided(self, subgroup: str) -> bool:
        cluster = self._counts.cluster
        found = cluster.all(AVOIDED_GROUPS).get(avoidance_key(self._cohort, self._demand.group_of(subgroup)))
        return found is not None and not found.is_over(cluster, cluster.now)

    def _pinning(self, subgroup: str) -> Pinning:
        """The scheduler counts topology spread only among the nodes that match a pod's affinity.

        So a pod that has to spread over zones is pinned to its zone too, or each group would spread alone.
        """
        demand, pod = self._demand, self._pod
        group, zone = demand.group_of(subgroup), demand.zone_of(subgroup)
        requirements = self._plan.affinities[group]
        # Under `minDomains`, one zone alone would take only `maxSkew` pods.
        if zone and not any(each.min_domains > 1 and each.honors_affinity for each in pod.rules.spread):
            requirements += (Requirement(demand.zone_key, "In", (zone,)),)
        annotations = {
            GROUP_ANNOTATION: group,
            AFFINITY_ANNOTATION: msgspec.json.encode(requirements).decode(),
        }
        if pod.owner and pod.owner.kind == "ReplicaSet" and not is_users(pod):
            cost = str(next_cost(self._plan.shares, group, self._tally.revision[group]))
            annotations |= {COST: cost, OUR_COST: cost}
        return Pinning(subgroup, requirements, self._plan.tolerations(group), annotations)


def unknown_volume(pod: Pod, cluster: Cluster) -> Unseen | None:
    """A pod's group cannot be changed later, so it is chosen only once its volumes' zones are known."""
    for name in pod.claims:
        claim = cluster.get(CLAIMS, pod.namespace, name)
        if claim is None or (claim.volume and claim.volume not in cluster.all(VOLUMES)):
            return Unseen("Moorage has not seen one of the pod's claims, or its volume, yet", name)
        storage_class = cluster.all(STORAGE_CLASSES).get(claim.storage_class)
        if not claim.volume and not (storage_class and storage_class.waits):
            return Unseen("one of the pod's claims is not bound yet", name)
    return None


def _pinned_zone(pod: Pod, demand: SpreadDemand) -> str:
    zones = (
        each.values for each in added_affinity(pod) if (each.key, each.operator) == (demand.zone_key, "In")
    )
    return next((values[0] for values in zones if len(values) == 1), "")
