"""Counts a workload's pods in each group."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from moorage.cluster.pod import Pod
from moorage.features.spread.cohort import Cohort, revision
from moorage.features.spread.demand import SpreadDemand
from moorage.framework.policy import Census


@dataclass
class Tally:
    revision: Counter[str] = field(default_factory=Counter)
    """Per group: pods of the same revision as the one being placed."""
    overall: Counter[str] = field(default_factory=Counter)
    placed: int = 0
    """Pods of that revision in any group. One that could still land in several counts in each above."""
    arrived: int = 1
    """Pods of that revision that are in a group or still waiting, itself included."""

    @classmethod
    def of(cls, demand: SpreadDemand, pod: Pod, cohort: Cohort, census: Census) -> "Tally":
        tally, own_revision = cls(), revision(pod)
        for (their_revision, subgroups), count in Counter(_placements(cohort, census)).items():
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


def _placements(cohort: Cohort, census: Census) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each active sibling's revision, and the pools it is or could be in: none until it is given one."""
    in_flight = set()
    for sibling, subgroups in census.in_flight:
        if any(subgroups) and sibling.uid not in in_flight and cohort.includes(sibling):
            in_flight.add(sibling.uid)
            yield revision(sibling), tuple(subgroups)
    for sibling in cohort.pods(census.cluster):
        if sibling.deleting or sibling.uid in census.without or sibling.uid in in_flight:
            continue
        if not sibling.node:
            yield revision(sibling), ()
        elif subgroup := census.group_of.get(sibling.node):
            yield revision(sibling), (subgroup,)
