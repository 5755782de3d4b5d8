"""Where governed pods are, against where their policies want them."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from moorage.cluster.caching import cached
from moorage.cluster.kinds import NODES, PODS_OF_OWNER, WORKLOAD_KINDS
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.features.spread.cohort import Cohort, revision
from moorage.features.spread.lookup import EVERY_NAMESPACE, PLAN_KINDS, Governed, governing, plans
from moorage.features.spread.plan import Plan
from moorage.features.spread.rounding import evened_out, wanted_across
from moorage.features.spread.usable import usability
from moorage.framework.pinned import unpinned


@dataclass(frozen=True)
class WorkloadSpread:
    """One cohort under one valid plan."""

    plan: Plan
    cohort: Cohort
    pods: list[Pod]
    """The active ones, bound or not."""
    group_of: Mapping[str, str | None]
    """Each node's group, by node name."""
    limits: Mapping[str, int] = field(default_factory=dict)
    """The most pods of this workload that a group can take, for the groups that have such a limit."""
    unusable: Mapping[str, str] = field(default_factory=dict)
    """Why some or all of the pods can never use a group, by group."""
    rounded: Mapping[str, int] | None = None
    """Its pods per group, if the policy's other workloads decide how its shares are rounded."""

    @property
    def replicas(self) -> int:
        return len(self.pods) if self.cohort.replicas is None else self.cohort.replicas

    @cached_property
    def wanted(self) -> Mapping[str, int]:
        if self.rounded is not None:
            return self.rounded
        if self.plan.rounds_across_workloads:  # On its own, whichever way its shares were rounded is right.
            own = {group: count for group, count in self.actual.items() if group}
            return wanted_across(self.plan, self.replicas, self.limits, own, dict)
        return self.plan.wanted(self.replicas, self.limits)

    @cached_property
    def actual(self) -> Counter[str | None]:
        """Bound pods per group, and under None those outside every group."""
        return Counter(self.group_of.get(pod.node) for pod in self.pods if pod.node)

    @property
    def balanced(self) -> bool:
        return self.actual == Counter(self.wanted)


def survey(
    cluster: Cluster, exempt_namespaces: Set[str], *, audit: bool = False, among: Set[Plan] | None = None
) -> Iterator[WorkloadSpread]:
    """The cohorts that have pods. The cluster may change between one item and the next."""
    fleets: dict[Plan, list[WorkloadSpread]] = {}
    cohorts = (
        each
        for each in governed_cohorts(cluster, exempt_namespaces, audit=audit)
        if among is None or each.plan in among
    )
    for spread in (spread_of(each, cluster) for each in cohorts if not each.plan.error):
        if spread.plan.rounds_across_workloads:
            fleets.setdefault(spread.plan, []).append(spread)
        else:
            yield spread
    for plan, spreads in fleets.items():
        spreads.sort(key=lambda each: (each.cohort.namespace, each.cohort.kind, each.cohort.name))
        rounded = evened_out(plan, [(each.replicas, each.limits, each.wanted) for each in spreads])
        # Those in few groups have no choice of which pods outlast a scale-down, so the others even that out.
        for each, own in sorted(zip(spreads, rounded, strict=True), key=lambda pair: len(pair[0].actual)):
            yield replace(each, rounded=own)


def governed_cohorts(cluster: Cluster, exempt_namespaces: Set[str], *, audit: bool) -> Iterator[Governed]:
    """Each cohort once, also if its policy is invalid."""
    seen, compiled = set(), _namespaces_with_plans(cluster, audit)
    keys = (
        (key for key in cluster.grouped(PODS_OF_OWNER) if key[0] not in exempt_namespaces) if compiled else ()
    )
    for key in [key for key in keys if key[0] in compiled or EVERY_NAMESPACE in compiled]:
        for each in [governing(pod, cluster, audit=audit) for pod in _representatives(cluster, key)]:
            if isinstance(each, Governed) and each not in seen:
                seen.add(each)
                yield each


@cached(*PLAN_KINDS)
def _namespaces_with_plans(cluster: Cluster, audit: bool) -> Set[str]:
    return {name for name, own in plans(cluster).items() if any(plan.audit == audit for plan in own)}


def spread_of(governed: Governed, cluster: Cluster) -> WorkloadSpread:
    active = [pod for pod in governed.cohort.pods(cluster) if pod.active]
    spread = WorkloadSpread(governed.plan, governed.cohort, active, grouping(governed.plan, cluster).by_node)
    return _with_limits(spread, cluster) if active else spread


def _with_limits(spread: WorkloadSpread, cluster: Cluster) -> WorkloadSpread:
    """The newest pod's revision speaks for the pods to come. Only their volumes tell its pods apart."""
    plan, members = spread.plan, grouping(spread.plan, cluster).members
    newest = max(spread.pods, key=lambda pod: (revision(pod) == spread.cohort.newest_revision, pod.created))
    is_uniform = spread.cohort.has_controller and not newest.claims
    pods = [newest] if is_uniform else [pod for pod in spread.pods if revision(pod) == revision(newest)]
    found = [usability(plan, unpinned(pod), cluster, lambda group: members.get(group, ())) for pod in pods]
    limits, unusable = {}, {}
    for name in (share.name for share in plan.shares):
        if reasons := [each.unusable[name] for each in found if name in each.unusable]:
            is_all = len(reasons) == len(pods)
            limits[name] = 0 if is_all else spread.replicas - len(reasons)
            unusable[name] = str(reasons[0]) + ("" if is_all else f", for {len(reasons)} of {len(pods)} pods")
        elif all(name in each.most for each in found):
            limits[name] = max(each.most[name] for each in found)
    # Pods that already run in a group stay there, as when its taint came later.
    limits = {name: max(limit, spread.actual[name]) for name, limit in limits.items()}
    return replace(spread, limits=limits, unusable=unusable)


class Grouping(NamedTuple):
    by_node: Mapping[str, str | None]
    members: Mapping[str | None, Sequence[str]]


def grouping(plan: Plan, cluster: Cluster) -> Grouping:
    """Policies with the same groups share one."""
    return _grouping(cluster, tuple(share.name for share in plan.shares), plan.members, plan=plan)


@cached(NODES, *PLAN_KINDS)
def _grouping(cluster: Cluster, *_groups: Hashable, plan: Plan) -> Grouping:
    by_node = {name: plan.group_of(name, node.labels) for name, node in cluster.nodes.items()}
    members: dict[str | None, list[str]] = {}
    for name, group in by_node.items():
        members.setdefault(group, []).append(name)
    return Grouping(by_node, members)


def _representatives(cluster: Cluster, key: tuple[str, str, str]) -> list[Pod]:
    """A workload's pods of one revision come from one template, so one of them speaks for all."""
    chosen = {}
    for pod in cluster.find(PODS_OF_OWNER, key):
        if pod.owner and (pod.owner.group, pod.owner.kind) in WORKLOAD_KINDS:
            chosen[pod.owner.uid, pod.labels.get("controller-revision-hash")] = pod
        else:
            chosen[pod.uid, None] = pod
    return list(chosen.values())
