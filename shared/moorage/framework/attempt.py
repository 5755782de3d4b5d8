"""One pod against one state of the cluster: where it fits, and how each node scores."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Raw

from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection, Unseen
from moorage.framework.answers import Pools
from moorage.framework.holds import Hold
from moorage.framework.in_flight import InFlight
from moorage.framework.neighbours import Neighbours
from moorage.framework.node_sets import NodeList, NodeSet
from moorage.framework.policy import MAX_SCORE, AnyPolicy, Census, NodePolicy, Quota, QuotaPolicy
from moorage.framework.questions import Questions
from moorage.framework.result import Fit
from moorage.framework.room import Needs, Room
from moorage.framework.scores import Scores

UNSEEN_NODE = Unseen("Moorage has not seen the node yet")
ENGINE = "moorage"
"""Stands for the policy in a rejection that is no policy's."""

_ROOM = Room()


class SchedulingAttempt:
    def __init__(self, pod: Pod, policies: Sequence[AnyPolicy], questions: Questions) -> None:
        self.pod = pod
        self.cluster = questions.cluster
        self.refusal: tuple[str, Rejection] | None = None
        """A policy's name, and why it rules out every node."""
        self.demands: list[tuple[AnyPolicy, Any]] = []
        self._questions = questions
        self._cache = questions.cache
        self._in_flight = InFlight(pod, policies, self.cluster)
        for policy in policies:
            demand = policy.demand(pod, self.cluster)
            if isinstance(demand, Rejection):
                self.refusal = self.refusal or (policy.name, demand)
            elif demand is not None:
                self.demands.append((policy, demand))

    @property
    def concerned(self) -> bool:
        return bool(self.demands or self.refusal)

    @property
    def policy_names(self) -> set[str]:
        """Of those that the pod concerns."""
        return {policy.name for policy, _ in self.demands} | ({self.refusal[0]} if self.refusal else set())

    @property
    def holds_nodes(self) -> bool:
        return any(isinstance(policy, NodePolicy) and policy.counts for policy, _ in self.demands)

    @property
    def needs_hold(self) -> bool:
        return self.holds_nodes or any(isinstance(policy, QuotaPolicy) for policy, _ in self.demands)

    @property
    def scored(self) -> bool:
        return any(isinstance(policy, QuotaPolicy) or policy.scores for policy, _ in self.demands)

    @property
    def scores_nodes(self) -> bool:
        """Whether scores can differ within a pool."""
        return any(isinstance(policy, NodePolicy) and policy.scores for policy, _ in self.demands)

    @property
    def needs(self) -> Needs:
        """What the scheduler's own checks ask of a node."""
        return _ROOM.demand(self.pod, self.cluster)

    @property
    def holds(self) -> list[Hold]:
        """Other pods' holds that count against it."""
        return self._in_flight.holds

    @property
    def everywhere(self) -> NodeSet:
        return self._cache.everywhere()

    def node_set(self, names: Iterable[str]) -> NodeSet:
        return self.everywhere.index.of(names)

    def node_list(self, names: Raw) -> NodeList:
        """Raises DecodeError unless it is a JSON list of names."""
        return self.everywhere.index.read(names)

    def held(self, hold: Hold) -> NodeSet:
        return self._cache.held(hold)

    def fit(
        self,
        candidates: Set[str],
        holds: Sequence[Hold] | None = None,
        *,
        victims: Set[str] = frozenset(),
        overflow: bool = False,
    ) -> Fit:
        """Every candidate that fits, with these holds counted: by default, all that are open."""
        fit = Fit(self.node_set(candidates))
        if self.refusal:
            name, rejection = self.refusal
            fit.reject(name, type(rejection)(str(rejection)), fit.nodes)
        elif self.demands:
            fit.reject(ENGINE, UNSEEN_NODE, fit.nodes - self.everywhere)
            in_flight = [*(self.holds if holds is None else holds), *self._in_flight.decided]
            for policy, demand in self.demands:
                if not isinstance(policy, NodePolicy):
                    self._filter_groups(fit, policy, demand, in_flight, victims, overflow)
                elif policy.filters:
                    self._filter_nodes(fit, policy, demand, in_flight, victims)
        return fit

    def scores(self, candidates: Set[str]) -> Scores:
        """The weighted mean over the scoring policies that the pod concerns."""
        nodes = self.node_set(candidates) & self.everywhere
        totals, weighed = np.zeros(len(nodes.index)), []
        for policy, demand in () if self.refusal else self.demands:
            if isinstance(policy, QuotaPolicy):
                quota, groups = self._quota(
                    policy, demand, [*self.holds, *self._in_flight.decided], frozenset()
                )
                if quota.scores is not None:
                    by_slot = np.zeros(len(nodes.index))
                    for group, score in quota.scores.items():
                        by_slot[groups.nodes(group).slots()] = score
                    weighed.append((policy.weight, by_slot))
            elif policy.scores:
                weighed.append((policy.weight, self._questions.scores(policy, demand, nodes).values))
        total_weight = sum(weight for weight, _ in weighed)
        for weight, by_slot in weighed:
            totals += by_slot.clip(0, MAX_SCORE) * weight / (total_weight or 1)
        return Scores(nodes.index, totals * nodes.flags())

    def groups_of(self, nodes: Set[str]) -> dict[str, tuple[str, ...]]:
        """By policy name: the pools that these nodes are in."""
        return {
            policy.name: self._questions.groups(policy, demand).among(self.node_set(nodes))
            for policy, demand in self.demands
            if isinstance(policy, QuotaPolicy)
        }

    def room(self, nodes: Set[str]) -> Fit:
        """As the scheduler's own checks would probably have it."""
        fit = Fit(self.node_set(nodes))
        self._filter_nodes(fit, _ROOM, self.needs, (), frozenset())
        if fit.nodes and self._neighbours.restricts:
            ruled_out: dict[Rejection, list[str]] = {}
            for name in fit.nodes:
                if name in self.cluster.nodes and (
                    why := self._neighbours.obstacle(self.cluster.nodes[name])
                ):
                    ruled_out.setdefault(why, []).append(name)
            for why, names in ruled_out.items():
                fit.reject(_ROOM.name, why, self.node_set(names))
        return fit

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.pod, self.cluster)

    def with_room(self, nodes: Set[str]) -> Set[str]:
        return self.room(nodes).nodes

    def _filter_nodes(
        self, fit: Fit, policy: NodePolicy[Any], demand: Any, in_flight: Sequence[Hold], victims: Set[str]
    ) -> None:
        parts = self._by_held(policy, self.node_set(fit.nodes), in_flight if policy.counts else ())
        for held, nodes in parts.items():
            table, question = self._questions.rejections(policy, demand, nodes, held, victims)
            for rejection, members in table.items():
                if rejection is not None:
                    fit.reject(policy.name, rejection, nodes & members, question)

    def _by_held(
        self, policy: NodePolicy[Any], nodes: NodeSet, in_flight: Sequence[Hold]
    ) -> Mapping[tuple[Any, ...], NodeSet]:
        """Nodes grouped by the demands held on them, so that a burst of replicas still hits the cache."""
        parts: dict[tuple[Any, ...], int] = {(): nodes.bits}
        for bits, demand in self._charges(policy, nodes, in_flight):
            for held, moved in [(held, members & bits) for held, members in parts.items() if members & bits]:
                parts[held] ^= moved
                parts[*held, demand] = parts.get((*held, demand), 0) | moved
        return {held: NodeSet(nodes.index, members) for held, members in parts.items() if members}

    def _charges(
        self, policy: NodePolicy[Any], nodes: NodeSet, in_flight: Sequence[Hold]
    ) -> Iterator[tuple[int, Any]]:
        """Each demand that a hold puts on some of these nodes, with the bits of those nodes."""
        for hold in in_flight:
            held = self.held(hold)
            if held.bits & nodes.bits and (demand := policy.charge(hold.pod, self.cluster)) is not None:
                yield held.bits & nodes.bits, demand
            if not_held := nodes.bits & ~held.bits:
                for sharing, demand in policy.shared_charges(hold.pod, held, self.cluster):
                    yield self.node_set(sharing).bits & not_held, demand

    def _filter_groups(
        self,
        fit: Fit,
        policy: QuotaPolicy[Any],
        demand: Any,
        in_flight: Sequence[Hold],
        victims: Set[str],
        overflow: bool,
    ) -> None:
        quota, groups = fit.quotas[policy.name] = self._quota(policy, demand, in_flight, victims)
        allowed = {*quota.open, *(quota.fallback if overflow else ())}
        for group, members in groups.items():
            if group not in allowed:
                fit.reject(policy.name, quota.closed[group], members)

    def _only_node(self, hold: Hold) -> str:
        """The node that a held pod is going to, if no other is left."""
        held = self.held(hold)
        return hold.node or (next(iter(held)) if len(held) == 1 else "")

    def _quota(
        self, policy: QuotaPolicy[Any], demand: Any, in_flight: Sequence[Hold], victims: Set[str]
    ) -> tuple[Quota, Pools]:
        groups = self._questions.groups(policy, demand)
        pending = [
            (
                hold.pod,
                hold.groups.get(policy.name)
                or groups.among(self.node_set([hold.node]) if hold.node else self.held(hold)),
            )
            for hold in in_flight
        ]
        by_uid = {hold.pod.uid: hold for hold in in_flight}
        census = Census(
            self.cluster,
            groups.by_node,
            [group for group, _ in groups.items() if group],
            pending,
            {self.pod.uid, *victims},
            groups.nodes,
            lambda uid: self._only_node(by_uid[uid]),
        )
        return policy.quota(demand, self.pod, census), groups
