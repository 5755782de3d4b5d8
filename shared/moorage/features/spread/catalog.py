"""Spread's policy objects, for the catalog."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain

from moorage.cluster.node import Node
from moorage.cluster.pod import Pod
from moorage.cluster.pod_rules import NO_RULES
from moorage.cluster.policy_object import PolicyObject
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.features.spread.cohort import Cohort
from moorage.features.spread.lookup import PLAN_KINDS, Governed, governing, plans
from moorage.features.spread.plan import Plan, spread_faults, weight_faults
from moorage.features.spread.quota import AT_ITS_MAX, HAS_ITS_SHARE, IN_NO_GROUP
from moorage.features.spread.records import NODE_GROUPS, PropagationPolicy, SpreadPolicy
from moorage.features.spread.survey import WorkloadSpread, grouping, spread_of, survey
from moorage.features.spread.usable import usability
from moorage.framework.catalog import PolicyInfo, PolicySource
from moorage.framework.config import Config
from moorage.framework.pinned import unpinned
from moorage.framework.replay import Replay

_MOVE_IT = "Delete the pod or roll its workload out, or set `rebalance: true` in the policy."


class SpreadReplay(Replay[Cohort | None]):
    def __init__(self, plan: Plan, cluster: Cluster, config: Config) -> None:
        self._plan, self._cluster = plan, cluster
        self._grouping = grouping(plan, cluster)
        fleet = (
            survey(cluster, config.exempt_namespaces, audit=plan.audit)
            if plan.rounds_across_workloads
            else ()
        )
        self._spreads: dict[Cohort, WorkloadSpread] = {
            each.cohort: each for each in fleet if each.plan is plan
        }
        self._placed: Counter[tuple[Cohort, str]] = Counter()

    def demand(self, pod: Pod) -> Cohort | None:
        """None is for a pod that the policy lets go anywhere, since it can use none of the groups."""
        found = governing(pod, self._cluster, audit=self._plan.audit)
        if not isinstance(found, Governed) or found.plan.error:
            return None
        if found.cohort not in self._spreads:
            self._spreads[found.cohort] = spread_of(Governed(self._plan, found.cohort), self._cluster)
        if self._grouping.by_node.get(pod.node) is None:
            members = grouping(self._plan, self._cluster).members
            if usability(
                self._plan, unpinned(pod), self._cluster, lambda each: members.get(each, ())
            ).needs_other_nodes:
                return None
        return found.cohort

    def admit(self, demand: Cohort | None, node: Node, *, overflow: bool) -> Rejection | None:
        group = self._grouping.by_node.get(node.name)
        if demand is None:
            return None
        if group is None:
            return Rejection(IN_NO_GROUP.reason, remedy=_MOVE_IT)
        spread, placed = self._spreads[demand], self._placed[demand, group]
        most = next(share.max for share in self._plan.shares if share.name == group)
        has = f"{group} has {spread.actual[group]}"
        if most is not None and placed >= most:
            return Rejection(AT_ITS_MAX, f"{has}, and its max is {most}", remedy=_MOVE_IT)
        if placed >= spread.wanted[group] and not (overflow and self._weights_yield(spread)):
            return Rejection(
                HAS_ITS_SHARE, f"{has}, and its share is {spread.wanted[group]}", remedy=_MOVE_IT
            )
        self._placed[demand, group] += 1
        return None

    def peers(self, pod: Pod) -> Iterable[Pod]:
        cohort = self.demand(pod)
        return self._spreads[cohort].pods if cohort else ()

    def _weights_yield(self, spread: WorkloadSpread) -> bool:
        policy = self._plan.policy
        overflows = isinstance(policy, SpreadPolicy) and policy.when_full == "Overflow"
        return overflows or any(pod.rules != NO_RULES for pod in spread.pods[:1])


def _all(cluster: Cluster) -> Iterator[PolicyInfo]:
    for plan in chain.from_iterable(plans(cluster).values()):
        yield PolicyInfo(
            plan.policy,
            plan.error,
            "Audit" if plan.audit else "Enforce",
            "Admission" if plan.at_admission else "Scheduling",
            replay=partial(SpreadReplay, plan),
            node_groups=None if plan.error else partial(_node_groups, plan),
        )
    yield from (PolicyInfo(each, each.error, "", "") for each in cluster.all(NODE_GROUPS).values())


def _node_groups(plan: Plan, cluster: Cluster) -> Mapping[str, str | None]:
    return grouping(plan, cluster).by_node


def _selecting(pod: Pod, cluster: Cluster) -> Iterator[PolicyObject]:
    found = (governing(pod, cluster, audit=audit) for audit in (False, True))
    return (each.plan.policy for each in found if isinstance(each, Governed))


def _faults(record: PolicyObject) -> Iterable[str]:
    if isinstance(record, SpreadPolicy):
        return spread_faults(record)
    return weight_faults(record) if isinstance(record, PropagationPolicy) else filter(None, [record.error])


SPREAD_SOURCE = PolicySource(PLAN_KINDS, _all, _selecting, ("spread-audit",), _faults)
