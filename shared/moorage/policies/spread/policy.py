"""The spread policy: which groups may take the next pod of a cohort."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from moorage.model.cluster import Cluster
from moorage.model.pod import Pod
from moorage.model.policy import MAX_SCORE, Census, NodeView, Quota, QuotaPolicy, Rejection
from moorage.model.spread import PropagationPolicy
from moorage.model.summary import PodScope
from moorage.policies.spread.cohort import Cohort, revision
from moorage.policies.spread.lookup import PLAN_KINDS, Governed, governed_scopes, governing
from moorage.policies.spread.plan import Plan, Reads
from moorage.policies.spread.webster import Share, Turn

IN_NO_GROUP = Rejection("node is in none of the spread policy's groups")
HAS_ITS_SHARE = "node's group has its share of the workload's pods"
AT_ITS_MAX = "node's group is at its max"


@dataclass
class Tally:
    revision: Counter[str] = field(default_factory=Counter)
    """Per group: pods of the same revision as the one being placed."""
    overall: Counter[str] = field(default_factory=Counter)
    placed: int = 0
    """Pods of that revision in any group. One that could still land in several counts in each above."""
    arrived: int = 1
    """Pods of that revision that are in a group or still waiting, itself included."""


@dataclass(frozen=True)
class Spread(QuotaPolicy[Plan]):
    name: str = "spread"
    weight: float = 1
    audit: bool = False
    overflow_after: float = 10

    remedy = "Add nodes to the group that lacks pods, raise a max, or set `whenFull: Overflow`."

    def demand(self, pod: Pod, cluster: Cluster) -> Plan | Rejection | None:
        found = governing(pod, cluster, audit=self.audit)
        if not isinstance(found, Governed):
            return found
        if found.plan.error:
            return Rejection("the pod's spread policy is invalid", f"{found.plan.title}: {found.plan.error}")
        return found.plan

    def scopes(self, cluster: Cluster) -> list[PodScope]:
        return cluster.derived(governed_scopes, *PLAN_KINDS)

    def pool(self, demand: Plan, node: NodeView[Plan]) -> str | None:
        return demand.group_of(node.name, node.labels)

    def lens(self, demand: Plan, held: Sequence[Plan]) -> Reads:
        return demand.reads()

    def likeness(self, lens: Reads, node: NodeView[Plan]) -> Hashable:
        return node.name if node.name in lens.names else tuple(map(node.labels.get, lens.keys))

    def quota(self, demand: Plan, pod: Pod, census: Census) -> Quota:
        found = governing(pod, census.cluster, audit=self.audit)
        assert isinstance(found, Governed)
        plan, cohort = demand, found.cohort
        tally = _tally(pod, cohort, census)
        # Pods beyond the replica count continue the sequence.
        seats = max(tally.placed + 1, tally.arrived if cohort.replicas is None else cohort.replicas)
        wanted = plan.wanted(seats)
        deficits = {name: count - tally.revision[name] for name, count in wanted.items()}
        below_max = [share for share in plan.shares if _is_below_max(share, cohort, tally)]
        short = [share for share in below_max if deficits[share.name] > 0]

        def preference(share: Share) -> tuple[bool, bool, int, Turn]:
            return (
                # In a rollout, go where an old pod has just left.
                tally.overall[share.name] >= wanted[share.name],
                share.name != _group_of_ordinal(pod, plan, cohort),
                # nodes-grouping's prioritizer sends a pod to the largest deficit.
                -deficits[share.name] if isinstance(plan.policy, PropagationPolicy) else 0,
                plan.division.turn(share, tally.revision[share.name]),
            )

        closed: dict[str | None, Rejection] = {None: IN_NO_GROUP}
        for share in plan.shares:
            if share not in short:
                closed[share.name] = _why_closed(
                    plan, share, tally, wanted[share.name], at_max=share not in below_max
                )
        spare = [share for share in below_max if share not in short]
        if isinstance(plan.policy, PropagationPolicy) or plan.policy.when_full == "Wait":
            stuck = _is_blocked_by_old_pods(short, cohort, tally, deficits)
            spare = [share for share in spare if stuck and share.weight]
        return Quota(
            open=[share.name for share in sorted(short, key=preference)],
            closed=closed,
            scores=rank_scores(deficits),
            fallback=[share.name for share in spare],
            patience=self.overflow_after,
            # A controller rarely exceeds its count. More likely a new pod replaces one
            # whose deletion the watch has yet to show, and that seat is about to be free.
            ahead_of_watch=cohort.has_controller
            and seats != cohort.replicas
            and _counts_unseen_pods(pod, cohort, census),
        )


def _why_closed(plan: Plan, share: Share, tally: Tally, wanted: int, *, at_max: bool) -> Rejection:
    whose = f"{plan.title}: {share.name} has"
    if at_max:
        return Rejection(AT_ITS_MAX, f"{whose} {tally.overall[share.name]}, and its max is {share.max}")
    return Rejection(HAS_ITS_SHARE, f"{whose} {tally.revision[share.name]}, and its share is {wanted}")


def rank_scores(deficits: Mapping[str, int]) -> dict[str, float]:
    """nodes-grouping's scores: by rank of deficit, where equal deficits share the better rank."""
    falling = sorted(deficits.values(), reverse=True)
    count = len(falling)
    return {
        name: MAX_SCORE * (count - falling.index(deficit) - 1) // count for name, deficit in deficits.items()
    }


def _tally(pod: Pod, cohort: Cohort, census: Census) -> Tally:
    tally, own_revision = Tally(), revision(pod)
    for (their_revision, groups), count in Counter(_placements(cohort, census)).items():
        same = count if their_revision == own_revision else 0
        tally.arrived += same
        tally.placed += same if groups else 0
        for group in groups:
            tally.overall[group] += count
            tally.revision[group] += same
    return tally


def _placements(cohort: Cohort, census: Census) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each active sibling's revision, and the groups it is or could be in: none until it is given one."""
    in_flight = set()
    for sibling, groups in census.in_flight:
        if groups and sibling.uid not in in_flight and cohort.includes(sibling):
            in_flight.add(sibling.uid)
            yield revision(sibling), tuple(groups)
    for sibling in cohort.pods(census.cluster):
        if sibling.deleting or sibling.uid in census.without or sibling.uid in in_flight:
            continue
        if not sibling.node:
            yield revision(sibling), ()
        elif (group := census.pool_of.get(sibling.node)) is not None:
            yield revision(sibling), (group,)


def _counts_unseen_pods(pod: Pod, cohort: Cohort, census: Census) -> bool:
    counted = [pod, *(other for other, _ in census.in_flight if cohort.includes(other))]
    return any(census.cluster.watched(each) is None for each in counted)


def _is_below_max(share: Share, cohort: Cohort, tally: Tally) -> bool:
    """`max` spans revisions. The surge comes on top, or a rolling update could never start."""
    if share.max is None:
        return True
    return tally.revision[share.name] < share.max and tally.overall[share.name] < share.max + cohort.surge


def _is_blocked_by_old_pods(
    short: list[Share], cohort: Cohort, tally: Tally, deficits: Mapping[str, int]
) -> bool:
    """Whether a rollout needs the room of old pods that stay until it has gone on.

    Deletion costs normally remove those first. If that came too late, only a surge elsewhere ends the wait.
    """
    lent = sum(-deficit for deficit in deficits.values() if deficit < 0)
    return lent < cohort.surge and any(
        tally.overall[share.name] > tally.revision[share.name] for share in short
    )


def _group_of_ordinal(pod: Pod, plan: Plan, cohort: Cohort) -> str | None:
    """A StatefulSet shrinks from its highest ordinal, so giving ordinal n seat n keeps the ratio."""
    suffix = pod.name.rpartition("-")[2]
    if cohort.first_ordinal is None or not suffix.isdecimal() or len(suffix) > 10:
        return None
    seat = max(0, int(suffix) - cohort.first_ordinal)
    before, after = plan.wanted(seat), plan.wanted(seat + 1)
    return next((name for name in after if after[name] > before[name]), None)
