"""Chooses the groups that may take a workload's next pod."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection
from moorage.features.spread.cohort import Cohort
from moorage.features.spread.demand import OUTSIDE, SpreadDemand
from moorage.features.spread.openings import Openings
from moorage.features.spread.pins import with_pinned_pods
from moorage.features.spread.records import PropagationPolicy
from moorage.features.spread.rounding import bounds, pods_elsewhere, wanted_across
from moorage.features.spread.tally import Tally
from moorage.features.spread.usable import usability
from moorage.features.spread.webster import Share, Turn
from moorage.framework.neighbours import Neighbours
from moorage.framework.policy import MAX_SCORE
from moorage.framework.quota import GroupCounts, Quota

IN_NO_GROUP = Rejection(
    "node is in none of the spread policy's groups",
    remedy="Add a group for the other nodes to the spread policy, or label one for a group that lacks pods.",
)
HAS_ITS_SHARE = "node's group has its share of the workload's pods"
AT_ITS_MAX = "node's group is at its max"
CANNOT_USE = "node's group is one that the pod can never use"
KEPT_FOR_OTHER_ZONES = "node's group keeps its share for other zones"
_RAISE_THE_MAX = "Raise the group's max in the spread policy, or let one of the workload's pods there end."


class GroupChoice:
    """The pod goes to a short group: one that has fewer pods than its share, and is below its max."""

    def __init__(self, demand: SpreadDemand, pod: Pod, cohort: Cohort, counts: GroupCounts) -> None:
        self._demand, self._plan = demand, demand.plan
        self._pod, self._cohort, self._counts = pod, cohort, counts
        self._subgroups: dict[str, list[str]] = {share.name: [] for share in self._plan.shares}
        for subgroup in sorted(counts.groups):
            self._subgroups[demand.group_of(subgroup)].append(subgroup)
        self._tally = tally = Tally.of(demand, pod, cohort, counts)
        # Pods beyond the replica count continue the sequence.
        self._seats = max(tally.placed + 1, tally.arrived if cohort.replicas is None else cohort.replicas)
        self._usability = usability(self._plan, pod, counts.cluster, self._nodes_of)
        self._limits = {
            **{name: max(most, tally.revision[name]) for name, most in self._usability.most.items()},
            **{name: tally.revision[name] for name in self._usability.unusable},
        }

    def quota(self, overflow_after: float) -> Quota:
        wanted = self._wanted(self._limits)
        subgroups, is_obstructed = self._subgroups_of(self._short(wanted)), False
        neighbours = Neighbours(self._pod, self._counts.cluster, self._counts.without)
        openings = (
            Openings(self._demand, self._pod, self._with_pinned, neighbours) if neighbours.restricts else None
        )
        found = self._within_pod_rules(openings) if openings else None
        if found:
            found_wanted, found_subgroups = found
            # What blocks a rolling update is mostly old pods, so the pod first gives them time to leave.
            is_obstructed = found_wanted != wanted and self._tally.has_other_revisions
            if not is_obstructed:
                wanted, subgroups = found_wanted, found_subgroups
        closed: dict[str | None, Rejection] = {OUTSIDE: IN_NO_GROUP}
        for share in self._plan.shares:
            why = self._why_closed(share, wanted[share.name])
            closed.update(
                (subgroup, why) for subgroup in self._subgroups[share.name] if subgroup not in subgroups
            )
        scores = rank_scores(self._deficits(wanted))
        return Quota(
            open=[*subgroups, OUTSIDE] if self._usability.needs_other_nodes else subgroups,
            closed=closed,
            scores={subgroup: scores[group] for group, each in self._subgroups.items() for subgroup in each},
            fallback=[
                *(each for each in self._fallback(wanted, is_obstructed) if each not in subgroups),
                *([OUTSIDE] if neighbours.restricts and not found and self._is_kept_out(wanted) else []),
            ],
            overflow_after=overflow_after,
            # A controller rarely exceeds its count. More likely a new pod replaces one
            # whose deletion the watch has yet to show, and that seat is about to be free.
            ahead_of_watch=self._cohort.has_controller
            and self._seats != self._cohort.replicas
            and self._counts_unseen_pods(),
        )

    def _within_pod_rules(self, openings: Openings) -> tuple[Mapping[str, int], list[str]] | None:
        """Shares and subgroups under which the scheduler can place the pod now. None if there are none.

        A short group that has room, but only where the pod's affinity or topology spread forbids, passes
        its remaining share to the others. A group that is simply full keeps its share.
        """
        limits = dict(self._limits)
        while True:
            wanted = self._wanted(limits)
            short = self._short(wanted)
            subgroups = [
                subgroup
                for share in short
                for subgroup in sorted(self._subgroups[share.name], key=openings.pods_in_zone)
            ]
            planned = openings.planned(subgroups, self._deficits(wanted), self._seats - self._tally.placed)
            for choice in (planned, subgroups):
                if any(map(openings.is_open, choice)):
                    return wanted, list(filter(openings.is_open, choice)) if self._pod.gated else choice
            obstructed = [
                each.name for each in short if any(map(openings.has_room, self._subgroups[each.name]))
            ]
            if not obstructed:
                return None
            limits.update((name, self._tally.revision[name]) for name in obstructed)

    def _is_kept_out(self, wanted: Mapping[str, int]) -> bool:
        """Whether the pod's affinity or topology spread rules out every node in a group, however empty."""
        cluster, short = self._counts.cluster, self._short(wanted)
        if not short or not all(self._subgroups[share.name] for share in short):
            return False  # The pod waits at a max, or for a group that has no nodes yet.
        neighbours = Neighbours(self._pod, cluster, self._counts.without, any_host=True)
        names = (name for share in self._plan.shares for name in self._nodes_of(share.name))
        return all(neighbours.obstacle(cluster.nodes[name]) for name in names)

    def _wanted(self, limits: Mapping[str, int]) -> Mapping[str, int]:
        if not self._plan.rounds_across_workloads:
            return self._plan.wanted(self._seats, limits)
        return wanted_across(self._plan, self._seats, limits, self._tally.revision, lambda: self._elsewhere)

    @cached_property
    def _with_pinned(self) -> GroupCounts:
        return with_pinned_pods(self._counts, self._demand, self._pod, self._cohort)

    @cached_property
    def _elsewhere(self) -> Mapping[str, int]:
        return pods_elsewhere(self._demand, self._cohort, self._counts)

    def _deficits(self, wanted: Mapping[str, int]) -> dict[str, int]:
        return {name: count - self._tally.revision[name] for name, count in wanted.items()}

    def _short(self, wanted: Mapping[str, int]) -> list[Share]:
        """The groups that have fewer pods than their share and are below their max, best first."""
        plan, tally, deficits = self._plan, self._tally, self._deficits(wanted)
        own_seat = None if plan.rounds_across_workloads else self._group_of_ordinal()

        floors = bounds(plan, self._seats, self._limits)[0] if plan.rounds_across_workloads else None

        def preference(share: Share) -> tuple[bool, bool, bool, int, Turn]:
            return (
                # A seat that is left by rounding goes last, when the most is known of other workloads.
                floors is not None and tally.revision[share.name] >= floors[share.name],
                # In a rollout, go where an old pod has just left.
                tally.overall[share.name] >= wanted[share.name],
                share.name != own_seat,
                # nodes-grouping's prioritizer sends a pod to the largest deficit.
                -deficits[share.name] if isinstance(plan.policy, PropagationPolicy) else 0,
                plan.division.turn(share, tally.revision[share.name]),
            )

        short = (share for share in plan.shares if deficits[share.name] > 0 and self._is_below_max(share))
        return sorted(short, key=preference)

    def _fallback(self, wanted: Mapping[str, int], is_obstructed: bool) -> list[str]:
        """The subgroups that the pod may use once the short groups have turned it away for a while."""
        policy = self._plan.policy
        spare = [share for share in self._plan.shares if self._is_below_max(share)]
        if is_obstructed or (not isinstance(policy, PropagationPolicy) and policy.when_full == "Overflow"):
            return self._subgroups_of(spare)
        if self._is_blocked_by_old_pods(wanted):
            return self._subgroups_of([share for share in spare if share.weight])
        return []

    def _is_below_max(self, share: Share) -> bool:
        """`max` spans revisions. The surge comes on top, or a rolling update could never start."""
        if share.max is None:
            return True
        own, overall = self._tally.revision[share.name], self._tally.overall[share.name]
        return own < share.max and overall < share.max + self._cohort.surge

    def _is_blocked_by_old_pods(self, wanted: Mapping[str, int]) -> bool:
        """Whether a rollout needs the room of old pods that stay until it has gone on.

        Deletion costs normally remove those first. If that came too late, only a surge elsewhere helps.
        """
        tally = self._tally
        lent = sum(-deficit for deficit in self._deficits(wanted).values() if deficit < 0)
        return lent < self._cohort.surge and any(
            tally.overall[share.name] > tally.revision[share.name] for share in self._short(wanted)
        )

    def _why_closed(self, share: Share, wanted: int) -> Rejection:
        whose, own = f"{self._plan.title}: {share.name}", self._tally.revision[share.name]
        if not self._is_below_max(share):
            overall = self._tally.overall[share.name]
            return Rejection(
                AT_ITS_MAX, f"{whose} has {overall}, and its max is {share.max}", 0, _RAISE_THE_MAX
            )
        if why := self._usability.unusable.get(share.name):
            return Rejection(CANNOT_USE, f"{whose}: {why}")
        reason = KEPT_FOR_OTHER_ZONES if own < wanted else HAS_ITS_SHARE
        return Rejection(reason, f"{whose} has {own}, and its share is {wanted}")

    def _group_of_ordinal(self) -> str | None:
        """A StatefulSet shrinks from its highest ordinal, so giving ordinal n seat n keeps the ratio."""
        suffix, first = self._pod.name.rpartition("-")[2], self._cohort.first_ordinal
        if first is None or not suffix.isdecimal() or len(suffix) > 10:
            return None
        seat = max(0, int(suffix) - first)
        before, after = self._plan.wanted(seat, self._limits), self._plan.wanted(seat + 1, self._limits)
        return next((name for name in after if after[name] > before[name]), None)

    def _counts_unseen_pods(self) -> bool:
        in_flight = (other for other, _ in self._counts.in_flight if self._cohort.includes(other))
        return any(self._counts.cluster.watched(each) is None for each in (self._pod, *in_flight))

    def _subgroups_of(self, shares: Sequence[Share]) -> list[str]:
        return [subgroup for share in shares for subgroup in self._subgroups[share.name]]

    def _nodes_of(self, group: str | None) -> Iterator[str]:
        for subgroup in [OUTSIDE] if group is None else self._subgroups[group]:
            yield from self._counts.nodes_of(subgroup)


def rank_scores(deficits: Mapping[str, int]) -> dict[str, float]:
    """nodes-grouping's scores: by rank of deficit, where equal deficits share the better rank."""
    falling = sorted(deficits.values(), reverse=True)
    count = len(falling)
    return {
        name: MAX_SCORE * (count - falling.index(deficit) - 1) // count for name, deficit in deficits.items()
    }
