"""One pod against one state of the cluster: where it fits, and how each node scores."""

from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cached_property
from typing import Any

from moorage.engine.cache import Cache, Table
from moorage.engine.fit import Fit
from moorage.model.cluster import Cluster
from moorage.model.holds import Hold
from moorage.model.kinds import NODES, NOMINATED_PODS
from moorage.model.pod import Pod
from moorage.model.policy import (
    MAX_SCORE,
    AnyPolicy,
    Census,
    NodePolicy,
    NodeView,
    Quota,
    QuotaPolicy,
    Rejection,
    Unseen,
)
from moorage.policies.room import Needs, Room

UNSEEN_NODE = Unseen("Moorage has not seen the node yet")
ENGINE = "moorage"
"""Stands for the policy in a rejection that is no policy's."""

_ROOM = Room()


class Case:
    def __init__(self, pod: Pod, policies: Sequence[AnyPolicy], cache: Cache) -> None:
        self.pod = pod
        self.cluster = cache.cluster
        self.refusal: tuple[str, Rejection] | None = None
        """A policy's name, and why it rules out every node."""
        self.demands: list[tuple[AnyPolicy, Any]] = []
        self._cache = cache
        self._policies = policies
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
    def needs(self) -> Needs:
        """What the scheduler's own checks ask of a node."""
        return _ROOM.demand(self.pod, self.cluster)

    @cached_property
    def holds(self) -> list[Hold]:
        """Other pods' open holds, except those that a landing has narrowed. Its own is being replaced."""

        def has_landed(hold: Hold) -> bool:
            # A landing outside the hold is left from an earlier attempt, so both count for now.
            landing = self._landings.get(hold.pod.uid)
            return landing is not None and (not hold.nodes or landing.nodes <= hold.nodes)

        return [
            hold
            for hold in self.cluster.open_holds()
            if hold.pod.uid != self.pod.uid and not has_landed(hold)
        ]

    def fit(
        self,
        candidates: Set[str],
        holds: Sequence[Hold] | None = None,
        *,
        victims: Set[str] = frozenset(),
        overflow: bool = False,
    ) -> Fit:
        """Every candidate that fits, with these holds counted: by default, all that are open."""
        fit = Fit(set(candidates))
        if self.refusal:
            name, rejection = self.refusal
            fit.reject(name, type(rejection)(str(rejection)), candidates)
        elif self.demands:
            fit.reject(ENGINE, UNSEEN_NODE, fit.nodes - self.cluster.derived(_node_names, NODES))
            in_flight = [*(self.holds if holds is None else holds), *self._decided]
            for policy, demand in self.demands:
                if isinstance(policy, NodePolicy):
                    self._filter_nodes(fit, policy, demand, in_flight, victims)
                else:
                    self._filter_pools(fit, policy, demand, in_flight, victims, overflow)
        return fit

    def scores(self, candidates: Set[str]) -> dict[str, float]:
        """The weighted mean over the scoring policies that the pod concerns. Zeros are left out."""
        nodes = self._known(candidates)
        weighed: list[tuple[float, Iterable[tuple[float, Set[str]]]]] = []
        for policy, demand in () if self.refusal else self.demands:
            if isinstance(policy, QuotaPolicy):
                quota, pools = self._quota(policy, demand, [*self.holds, *self._decided], frozenset())
                if quota.scores is not None:
                    by_pool = [
                        (score, pools.by_answer.get(pool, set())) for pool, score in quota.scores.items()
                    ]
                    weighed.append((policy.weight, by_pool))
            elif policy.scores:
                weighed.append((policy.weight, self._ask(policy, "score", demand, nodes).by_answer.items()))
        total_weight = sum(weight for weight, _ in weighed)
        totals: dict[str, float] = {}
        for weight, answers in weighed:
            parts: dict[str, float] = {}
            for score, members in answers:
                if score > 0:
                    parts |= dict.fromkeys(nodes & members, min(score, MAX_SCORE) * weight / total_weight)
            totals |= {node: totals.get(node, 0) + part for node, part in parts.items()} if totals else parts
        return totals

    def _known(self, candidates: Set[str]) -> Set[str]:
        known = self.cluster.derived(_node_names, NODES)
        return candidates if candidates <= known else candidates & known

    def pools_of(self, nodes: Set[str]) -> dict[str, tuple[str, ...]]:
        """By policy name: the pools that these nodes are in."""
        return {
            policy.name: _pools_among(self._pools(policy, demand), nodes)
            for policy, demand in self.demands
            if isinstance(policy, QuotaPolicy)
        }

    def room(self, nodes: Set[str]) -> Fit:
        """As the scheduler's own checks would probably have it."""
        fit = Fit(set(nodes))
        self._filter_nodes(fit, _ROOM, self.needs, (), frozenset())
        return fit

    def with_room(self, nodes: Set[str]) -> set[str]:
        return self.room(nodes).nodes

    @cached_property
    def _landings(self) -> dict[str, Hold]:
        return {
            pod.uid: Hold(0, pod, 0, nodes=frozenset({node}))
            for policy in self._policies
            for pod, node in policy.landings(self.cluster)
            if pod.uid != self.pod.uid
        }

    @cached_property
    def _decided(self) -> list[Hold]:
        """Unbound pods that are charged to one node without a hold. Waiting would not end these."""
        charged = {self.pod.uid, *self._landings, *(hold.pod.uid for hold in self.holds)}
        # A node that was cleared for a pod is charged against pods that could not have preempted it.
        nominated = [
            Hold(0, pod, 0, nodes=frozenset({pod.nominated}))
            for pod in self.cluster.find(NOMINATED_PODS)
            if pod.priority >= self.pod.priority and pod.uid not in charged
        ]
        return [*self._landings.values(), *nominated]

    def _filter_nodes(
        self, fit: Fit, policy: NodePolicy[Any], demand: Any, in_flight: Sequence[Hold], victims: Set[str]
    ) -> None:
        for held, nodes in self._by_held(policy, fit.nodes, in_flight if policy.counts else ()).items():
            table = self._ask(policy, "filter", demand, nodes, held, victims)
            for rejection, members in table.by_answer.items():
                if rejection is not None:
                    fit.reject(policy.name, rejection, nodes & members, table.by_node)

    def _by_held(
        self, policy: NodePolicy[Any], nodes: Set[str], in_flight: Sequence[Hold]
    ) -> Mapping[tuple[Any, ...], set[str]]:
        """Nodes grouped by the demands held on them, so that a burst of replicas still hits the cache."""
        parts: dict[tuple[Any, ...], set[str]] = {(): set(nodes)}
        for hold in in_flight:
            demand = policy.charge(hold.pod, self.cluster) if hold.nodes else None
            if demand is None:
                continue
            for held, moved in [(held, members & hold.nodes) for held, members in parts.items()]:
                if moved:
                    parts[held] -= moved
                    parts.setdefault((*held, demand), set()).update(moved)
        return {held: members for held, members in parts.items() if members}

    def _filter_pools(
        self,
        fit: Fit,
        policy: QuotaPolicy[Any],
        demand: Any,
        in_flight: Sequence[Hold],
        victims: Set[str],
        overflow: bool,
    ) -> None:
        quota, pools = fit.quotas[policy.name] = self._quota(policy, demand, in_flight, victims)
        allowed = {*quota.open, *(quota.fallback if overflow else ())}
        for pool, members in pools.by_answer.items():
            if pool not in allowed:
                fit.reject(policy.name, quota.closed[pool], members)

    def _quota(
        self, policy: QuotaPolicy[Any], demand: Any, in_flight: Sequence[Hold], victims: Set[str]
    ) -> tuple[Quota, Table[str | None]]:
        pools = self._pools(policy, demand)
        pending = [
            (
                hold.pod,
                hold.pools.get(policy.name) or _pools_among(pools, {hold.node} if hold.node else hold.nodes),
            )
            for hold in in_flight
        ]
        census = Census(
            self.cluster,
            pools.by_node,
            [pool for pool in pools.by_answer if pool],
            pending,
            {self.pod.uid, *victims},
        )
        return policy.quota(demand, self.pod, census), pools

    def _pools(self, policy: QuotaPolicy[Any], demand: Any) -> Table[str | None]:
        return self._ask(policy, "pool", demand, self.cluster.nodes.keys())

    def _ask(
        self,
        policy: AnyPolicy,
        method: str,
        demand: Any,
        nodes: Set[str],
        held: tuple[Any, ...] = (),
        victims: Set[str] = frozenset(),
    ) -> Table[Any]:
        ask = getattr(policy, method)
        # What a node is like without some victims is asked once, so it is not worth keeping.
        cache = Cache(self.cluster) if victims else self._cache
        return cache.table(
            (policy.name, method, demand, held, self.cluster.version(*policy.depends_on)),
            nodes,
            lambda node: ask(demand, NodeView(node, self.cluster, policy, held, victims)),
        )


def _node_names(cluster: Cluster) -> frozenset[str]:
    return frozenset(cluster.nodes)


def _pools_among(pools: Table[str | None], nodes: Set[str]) -> tuple[str, ...]:
    return tuple(
        sorted(pool for pool, members in pools.by_answer.items() if pool and not members.isdisjoint(nodes))
    )
