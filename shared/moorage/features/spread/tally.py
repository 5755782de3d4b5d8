"""Counts a workload's pods in each group."""

from collections import Counter, OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from moorage.cluster.caching import cached
from moorage.cluster.kinds import NODES, PODS
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.features.spread.cohort import Cohort, revision
from moorage.features.spread.demand import SpreadDemand
from moorage.features.spread.pins import awaits_its_node, pinned_subgroups
from moorage.framework.quota import GroupCounts

MAX_COHORTS = 32
"""How many cohorts' counts are kept between calls."""


@dataclass
class Tally:
    revision: Counter[str] = field(default_factory=Counter)
    """Each group's pods of the same revision as the one being placed."""
    overall: Counter[str] = field(default_factory=Counter)
    placed: int = 0
    """Pods of that revision in any group. One that could still land in several counts in each above."""
    arrived: int = 1
    """Pods of that revision that are in a group or still waiting, itself included."""

    @classmethod
    def of(cls, demand: SpreadDemand, pod: Pod, cohort: Cohort, counts: GroupCounts) -> "Tally":
        tally, own_revision = cls(), revision(pod)
        for place, count in _siblings(demand, cohort, counts).places(counts).items():
            same = count if place.revision == own_revision else 0
            tally.arrived += same
            tally.placed += same if place.subgroups else 0
            for group in set(map(demand.group_of, place.subgroups)):
                tally.overall[group] += count
                tally.revision[group] += same
        return tally

    @property
    def has_other_revisions(self) -> bool:
        return self.overall.total() > self.revision.total()


class _Place(NamedTuple):
    revision: str
    subgroups: tuple[str, ...]
    """Where the pod is, or could land. A pod that still waits has none."""
    is_pinned: bool = False


class _Siblings:
    """Where the watch shows a cohort's pods. Only the pods that changed are looked at again."""

    def __init__(self, demand: SpreadDemand, cohort: Cohort) -> None:
        self._demand, self._cohort = demand, cohort
        self._versions = -1, -1
        self._uids: dict[str, str] = {}
        self._by_uid: dict[str, _Place] = {}
        self._totals: Counter[_Place] = Counter()

    def places(self, counts: GroupCounts) -> Counter[_Place]:
        """How many pods each place has. A pod in flight counts where it is held, unless it is pinned."""
        self._refresh(counts)
        totals, seen = self._totals.copy(), set(counts.without)
        totals.subtract(self._by_uid[uid] for uid in seen if uid in self._by_uid)
        for pod, subgroups in counts.in_flight:
            if any(subgroups) and pod.uid not in seen and self._cohort.includes(pod):
                seen.add(pod.uid)
                watched = self._by_uid.get(pod.uid)
                if not (watched and watched.is_pinned):
                    totals.subtract([watched] if watched else ())
                    totals[_Place(revision(pod), tuple(subgroups))] += 1
        return +totals

    def _refresh(self, counts: GroupCounts) -> None:
        cluster, (nodes, pods) = counts.cluster, self._versions
        self._versions = cluster.version(NODES), cluster.version(PODS)
        is_near = nodes == self._versions[0] and self._versions[1] - pods <= len(self._uids)
        changed = cluster.changed_keys(PODS, pods) if is_near else None
        if changed is None:
            self._uids, self._by_uid, self._totals = {}, {}, Counter()
            for each in self._cohort.pods(cluster):
                self._add(each, counts)
            return
        for key in changed & self._uids.keys():
            self._totals[self._by_uid.pop(self._uids.pop(key))] -= 1
        for pod in map(cluster.all(PODS).get, changed):
            if pod and self._cohort.includes(pod):
                self._add(pod, counts)

    def _add(self, pod: Pod, counts: GroupCounts) -> None:
        if pod.active and pod.uid not in self._by_uid and (place := self._place(pod, counts)):
            self._uids[pod.key], self._by_uid[pod.uid] = pod.uid, place
            self._totals[place] += 1

    def _place(self, pod: Pod, counts: GroupCounts) -> _Place | None:
        """None for a pod that is bound outside every group."""
        is_pinned = self._demand.plan.pins_pods and awaits_its_node(pod, counts.cluster)
        if is_pinned and (subgroups := pinned_subgroups(pod, self._demand)):
            return _Place(revision(pod), tuple(subgroups), is_pinned=True)
        if not pod.node:
            return _Place(revision(pod), ())
        subgroup = counts.group_of.get(pod.node)
        return _Place(revision(pod), (subgroup,)) if subgroup else None


def _siblings(demand: SpreadDemand, cohort: Cohort, counts: GroupCounts) -> _Siblings:
    recent, key = _recent(counts.cluster), (demand, cohort.namespace, cohort.owners, cohort.selector)
    found = recent[key] = recent.pop(key) if key in recent else _Siblings(demand, cohort)
    if len(recent) > MAX_COHORTS:
        recent.popitem(last=False)
    return found


@cached()
def _recent(_: Cluster) -> OrderedDict[Hashable, _Siblings]:
    return OrderedDict()
