"""One attempt to schedule a pod: its demands, judged against one state of the cluster."""

from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Raw

from moorage.cluster.pod import Pod, confined_to
from moorage.cluster.rejection import Rejection, Unseen
from moorage.framework.answers import NodesByGroup
from moorage.framework.counter import UsageCounter
from moorage.framework.holds import WAITS, Hold
from moorage.framework.in_flight import InFlight
from moorage.framework.node_sets import NodeList, NodeSet
from moorage.framework.policy import MAX_SCORE, NodePolicy
from moorage.framework.questions import Questions
from moorage.framework.quota import AnyPolicy, Quota, QuotaPolicy
from moorage.framework.result import ENGINE, FilterResult
from moorage.framework.room import Room
from moorage.framework.scheduler_checks import SchedulerChecks
from moorage.framework.scores import Scores

UNSEEN_NODE = Unseen("Moorage has not seen the node yet")

_ROOM = Room()


class SchedulingAttempt:
    def __init__(self, pod: Pod, policies: Sequence[AnyPolicy], questions: Questions) -> None:
        self.pod = pod
        self.cluster = questions.cluster
        self.changes = self.cluster.changes
        """The attempt is out of date once the cluster's count of changes differs from this."""
        self.wait = self.cluster.all(WAITS).get(pod.uid)
        """The record of the last time that the pod was turned away."""
        self.refusal: tuple[str, Rejection] | None = None
        """A policy's name, and why it rules out every node."""
        self.demands: list[tuple[AnyPolicy, Any]] = []
        self._questions = questions
        self._cache = questions.cache
        self._in_flight = InFlight(pod, policies, self.cluster)
        self._confined: dict[str, Pod] = {}
        """The pod as each quota policy sees it, by the policy's name."""
        confined = pod
        for policy in policies:
            demand = policy.demand(pod, self.cluster)
            if isinstance(demand, Rejection):
                self.refusal = self.refusal or (policy.name, demand)
            elif demand is not None:
                self.demands.append((policy, demand))
                if isinstance(policy, QuotaPolicy):
                    self._confined[policy.name] = confined
                    confined = confined_to(confined, policy.confines(demand))

    @property
    def concerned(self) -> bool:
        return bool(self.demands or self.refusal)

    @property
    def policy_names(self) -> set[str]:
        """The names of the policies that concern the pod."""
        return {policy.name for policy, _ in self.demands} | ({self.refusal[0]} if self.refusal else set())

    @property
    def holds_nodes(self) -> bool:
        """A score alone takes a hold only under Volcano, which places many tasks before it binds any."""
        return any(policy.filters or self.pod.job for policy in self._counting)

    @property
    def is_limited(self) -> bool:
        """Whether a limit depends on the pod's hold, so that the pod must wait if none can be recorded."""
        return self._has_quota or any(policy.filters for policy in self._counting)

    @property
    def _counting(self) -> Iterator[NodePolicy[Any]]:
        for policy, _ in self.demands:
            if isinstance(policy, NodePolicy) and (policy.counts or policy.has_usage):
                yield policy

    @property
    def _has_quota(self) -> bool:
        return any(isinstance(policy, QuotaPolicy) for policy, _ in self.demands)

    @property
    def needs_hold(self) -> bool:
        return self.holds_nodes or self._has_quota

    @property
    def scored(self) -> bool:
        return any(isinstance(policy, QuotaPolicy) or policy.scores for policy, _ in self.demands)

    @property
    def scores_nodes(self) -> bool:
        """Whether scores can differ within a group."""
        return any(isinstance(policy, NodePolicy) and policy.scores for policy, _ in self.demands)

    @property
    def scores_held(self) -> bool:
        return any(policy.scores_held for policy in self._counting)

    @cached_property
    def checks(self) -> SchedulerChecks:
        return SchedulerChecks(self.pod, self.cluster)

    @property
    def holds(self) -> list[Hold]:
        """Other pods' holds that count against this pod."""
        return self._in_flight.holds

    @property
    def everywhere(self) -> NodeSet:
        return self._cache.everywhere()

    def node_set(self, names: Iterable[str]) -> NodeSet:
        return self.everywhere.index.of(names)

    def node_list(self, names: Raw) -> NodeList:
        """Decode a JSON list of node names. Raises DecodeError."""
        return self.everywhere.index.read(names)

    def held(self, hold: Hold) -> NodeSet:
        return self._cache.held(hold)

    def filter(
        self,
        candidates: Set[str],
        holds: Sequence[Hold] | None = None,
        *,
        victims: Set[str] = frozenset(),
        overflow: bool = False,
    ) -> FilterResult:
        """Ask each policy about the candidates. These holds are counted: by default, all that are open."""
        result = FilterResult(self.node_set(candidates), overflow=overflow)
        if self.refusal:
            name, rejection = self.refusal
            result.reject(name, type(rejection)(str(rejection)), result.nodes)
        elif self.demands:
            result.reject(ENGINE, UNSEEN_NODE, result.nodes - self.everywhere)
            counter = self._counter(holds, victims)
            for policy, demand in self.demands:
                if not isinstance(policy, NodePolicy):
                    self._filter_groups(result, policy, demand, counter)
                elif policy.filters:
                    self._filter_nodes(result, policy, demand, counter)
        return result

    def scores(self, candidates: Set[str], holds: Sequence[Hold] | None = None) -> Scores:
        """The weighted mean over the scoring policies that concern the pod."""
        nodes = self.node_set(candidates) & self.everywhere
        totals, total_weight = np.zeros(len(nodes.index)), 0.0
        for policy, demand in () if self.refusal else self.demands:
            by_slot = np.zeros(len(nodes.index))
            if isinstance(policy, QuotaPolicy):
                quota, groups = self._quota(policy, demand, self._counter())
                if quota.scores is None:
                    continue
                for group, score in quota.scores.items():
                    by_slot[groups.nodes(group).flags()] = score
            elif policy.scores:
                counter = self._counter(self._on_one_node(holds)) if policy.scores_held else self._bound_only
                for held, used, part in counter.by_node(policy, demand, nodes):
                    values = self._questions.scores(policy, demand, part, held, used).values
                    np.copyto(by_slot, values, where=part.flags())
            else:
                continue
            totals += by_slot.clip(0, MAX_SCORE) * policy.weight
            total_weight += policy.weight
        return Scores(nodes.index, totals / (total_weight or 1) * nodes.flags())

    def groups_of(self, nodes: Set[str]) -> dict[str, tuple[str, ...]]:
        """The groups that these nodes are in, by policy name."""
        return {
            policy.name: self._questions.groups(policy, demand).among(self.node_set(nodes))
            for policy, demand in self.demands
            if isinstance(policy, QuotaPolicy)
        }

    def with_room(self, nodes: Set[str]) -> Set[str]:
        """Estimate which of these nodes would pass the scheduler's own filters."""
        checks, known = self.checks, self.cluster.nodes
        result = FilterResult(self.node_set(() if checks.unusable_claim else nodes))
        self._filter_nodes(result, _ROOM, checks.needs, self._bound_only)
        if not (result.nodes and checks.go_beyond_the_node):
            return result.nodes
        ruled_out = (
            name for name in result.nodes if name in known and any(checks.beyond_the_node(known[name]))
        )
        return result.nodes - self.node_set(list(ruled_out))

    def _counter(self, holds: Sequence[Hold] | None = None, victims: Set[str] = frozenset()) -> UsageCounter:
        in_flight = [*(self.holds if holds is None else holds), *self._in_flight.decided]
        return UsageCounter(self.pod, in_flight, victims, self._questions)

    def _on_one_node(self, holds: Sequence[Hold] | None) -> list[Hold]:
        return [hold for hold in (self.holds if holds is None else holds) if len(self.held(hold)) == 1]

    @property
    def _bound_only(self) -> UsageCounter:
        return UsageCounter(self.pod, (), frozenset(), self._questions)

    def _filter_nodes(
        self, result: FilterResult, policy: NodePolicy[Any], demand: Any, counter: UsageCounter
    ) -> None:
        for held, used, nodes in counter.by_node(policy, demand, self.node_set(result.nodes)):
            table, question = self._questions.rejections(policy, demand, nodes, held, used, counter.victims)
            for rejection, members in table.items():
                if rejection is not None:
                    result.reject(policy.name, rejection, nodes & members, question)

    def _filter_groups(
        self, result: FilterResult, policy: QuotaPolicy[Any], demand: Any, counter: UsageCounter
    ) -> None:
        quota, groups = result.quotas[policy.name] = self._quota(policy, demand, counter)
        allowed = {*quota.open, *(quota.fallback if result.overflow else ())}
        for group, members in groups.items():
            if group not in allowed and result.nodes:
                result.reject(policy.name, quota.closed[group], members)

    def _quota(
        self, policy: QuotaPolicy[Any], demand: Any, counter: UsageCounter
    ) -> tuple[Quota, NodesByGroup]:
        groups = self._questions.groups(policy, demand)
        return policy.quota(
            demand, self._confined[policy.name], counter.by_group(policy.name, groups)
        ), groups
