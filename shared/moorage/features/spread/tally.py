"""Counts a workload's pods in each group."""

from collections import Counter
from dataclasses import dataclass, field

from moorage.cluster.pod import Pod
from moorage.features.spread.cohort import Cohort, revision
from moorage.features.spread.demand import SpreadDemand
from moorage.framework.quota import GroupCounts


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
        siblings = (each for each in cohort.pods(counts.cluster) if not each.deleting)
        placements = counts.placements(siblings, cohort.includes)
        alike = Counter((revision(sibling), tuple(subgroups)) for sibling, subgroups in placements)
        for (their_revision, subgroups), count in alike.items():
            same = count if their_revision == own_revision else 0
            tally.arrived += same
            tally.placed += same if subgroups else 0
            for group in set(map(demand.group_of, subgroups)):
                tally.overall[group] += count
                tally.revision[group] += same
        return tally

    @property
    def has_other_revisions(self) -> bool:
        return self.overall.total() > self.revision.total()
