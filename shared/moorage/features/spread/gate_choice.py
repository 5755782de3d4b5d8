"""Chooses the group of a gated pod. Unlike at scheduling, a group needs neither room nor any node."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection, Unseen
from moorage.cluster.selector import Requirement, negation
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import CLAIMS, STORAGE_CLASSES, VOLUMES
from moorage.features.spread.cohort import Cohort
from moorage.features.spread.costs import COST, is_users, next_cost
from moorage.features.spread.demand import OUTSIDE, SpreadDemand
from moorage.features.spread.openings import Openings, OpeningsAfterScaleUp
from moorage.features.spread.pins import avoidance_key
from moorage.features.spread.quota import GroupChoice
from moorage.features.spread.records import AVOIDED_GROUPS, OUR_COST
from moorage.framework.neighbours import Neighbours
from moorage.framework.quota import GROUP_ANNOTATION, GroupCounts, Pinning, Quota
from moorage.framework.room import Needs

ALL_AT_MAX = "every group that has a share of the pod's workload is at its max"


class GateChoice(GroupChoice):
    def __init__(self, demand: SpreadDemand, pod: Pod, cohort: Cohort, counts: GroupCounts) -> None:
        """A group that has no nodes is expected to get them in every zone that the others have."""
        zones = {demand.zone_of(each) for each in counts.groups} or {""}
        empty = {share.name for share in demand.plan.shares} - set(map(demand.group_of, counts.groups))
        groups = {*counts.groups, *(demand.subgroup(name, zone) for name in empty for zone in zones)}
        super().__init__(demand, pod, cohort, replace(counts, groups=groups))

    def quota(self, overflow_after: float) -> Quota:
        """`open` has the one subgroup that the pod is pinned to, and `fallback` those it may overflow to."""
        if self._usability.needs_other_nodes:
            return Quota([OUTSIDE], {}, pinning=self._pinning_outside())
        wanted = self._wanted(self._limits)
        subgroups = self._by_zone(self._subgroups_of(self._short(wanted)))
        found = self._layout()
        # In a rolling update old pods are in the way only for a moment, so the weights do not yield to them.
        if found and (found[0] == wanted or not self._tally.has_other_revisions):
            wanted, subgroups = found[0], [*found[1], *subgroups]
        spare = self._by_zone(self._fallback(wanted, is_obstructed=False))
        fallback = [each for each in spare if self._demand.group_of(each) not in self._usability.unusable]
        best = next((each for each in (*subgroups, *fallback) if not self._is_avoided(each)), None)
        if not subgroups:  # Only groups of weight 0 are left, which take overflow alone.
            best = best or next(iter(fallback), None)
        if (best := best or next(iter(subgroups), None)) is None:
            reasons = (self._why_closed(share, wanted[share.name]).detail for share in self._plan.shares)
            return Quota([], {self._plan.title: Rejection(ALL_AT_MAX, "; ".join(reasons))})
        return Quota(
            [best], {}, fallback=fallback, overflow_after=overflow_after, pinning=self._pinning(best)
        )

    def _layout(self) -> tuple[Mapping[str, int], list[str]] | None:
        """Zones are planned as if all could grow. Of equally good ones, those that have room come first."""
        if not self._neighbours().restricts:
            return None
        now = self._within_pod_rules(Openings(self._demand, self._pod, self._with_pinned, self._neighbours()))
        later = self._within_pod_rules(self._after_scale_up) if self._demand.zone_key else None
        if later is None or now is None:
            return later or now
        return later[0], sorted(later[1], key=lambda subgroup: subgroup not in now[1])

    def _by_zone(self, subgroups: Sequence[str]) -> list[str]:
        """Within each group, the zones that the pod can use and that have the fewest pods come first."""
        if not self._demand.zone_key:
            return list(subgroups)
        groups, openings = list(map(self._demand.group_of, subgroups)), self._after_scale_up
        return sorted(
            subgroups,
            key=lambda each: (
                groups.index(self._demand.group_of(each)),
                not openings.has_room(each),
                openings.pods_in_zone(each),
            ),
        )

    @cached_property
    def _after_scale_up(self) -> Openings:
        return OpeningsAfterScaleUp(self._demand, self._pod, self._with_pinned, self._neighbours())

    def _neighbours(self) -> Neighbours:
        """`Openings` adds the pods in flight to it, so each needs its own."""
        return Neighbours(self._pod, self._counts.cluster, self._counts.without, any_host=True)

    def _pinning_outside(self) -> Pinning | None:
        """A pod that can use no group today is kept out of those with a `max`, which may suit it tomorrow."""
        needs, nodes = Needs.of(self._pod, self._counts.cluster), self._counts.cluster.nodes
        outside = (nodes[name] for name in self._nodes_of(None))
        if (sample := next((node for node in outside if needs.lasting_obstacle(node) is None), None)) is None:
            return None
        limited = (self._plan.affinities[share.name] for share in self._plan.shares if share.max is not None)
        unmet = (next(each for each in affinity if not each.matches(sample.labels)) for affinity in limited)
        requirements = tuple(map(negation, unmet))
        return Pinning(OUTSIDE, requirements) if requirements else None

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
        is_possible = zone and self._after_scale_up.has_room(subgroup)
        if is_possible and not any(
            each.min_domains > 1 and each.honors_affinity for each in pod.rules.spread
        ):
            requirements += (Requirement(demand.zone_key, "In", (zone,)),)
        annotations = {GROUP_ANNOTATION: group}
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
