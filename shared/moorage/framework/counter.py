"""The counter: what bound, assumed and held pods use, per node, per group of nodes or per key.

A hold counts everywhere that its pod could land. The pod being placed and a preemption's victims do not
count. Every limit is exact in a burst because it takes its numbers from here.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain
from typing import Any

import numpy as np

from moorage.cluster.caching import cached
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.framework.answers import NodesByGroup
from moorage.framework.holds import Hold
from moorage.framework.node_sets import NodeSet
from moorage.framework.policy import NodePolicy, NodeView
from moorage.framework.questions import Questions, Sums
from moorage.framework.quota import GroupCounts

Held = tuple[Any, ...]
"""The demands of the pods in flight that could land on a node."""


class UsageCounter:
    def __init__(self, pod: Pod, in_flight: Sequence[Hold], victims: Set[str], questions: Questions) -> None:
        self.victims = victims
        self._pod, self._in_flight, self._questions = pod, in_flight, questions
        self._cluster, self._cache = questions.cluster, questions.cache

    def by_group(self, policy: str, groups: NodesByGroup) -> GroupCounts:
        """Count for a quota policy. A hold that names none of its groups counts in those of its nodes."""
        index, by_uid = self._cache.index, {hold.pod.uid: hold for hold in self._in_flight}

        def groups_of(hold: Hold) -> Sequence[str]:
            named = hold.groups.get(policy)
            return named or groups.among(index.of([hold.node]) if hold.node else self._cache.held(hold))

        def assumed_node(uid: str) -> str:
            if (hold := by_uid.get(uid)) is None:
                return ""
            held = self._cache.held(hold)
            return hold.node or (next(iter(held)) if len(held) == 1 else "")

        return GroupCounts(
            self._cluster,
            groups.by_node,
            [group for group, _ in groups.items() if group],
            groups.nodes,
            [(hold.pod, groups_of(hold)) for hold in self._in_flight],
            assumed_node,
            {self._pod.uid, *self.victims},
        )

    def by_node(
        self, policy: NodePolicy[Any], demand: Any, nodes: NodeSet
    ) -> Iterator[tuple[Held, Sums, NodeSet]]:
        """Count for a node policy: yield `node.held`, `node.used`, and the nodes that have those values.

        Such nodes are judged together, so a burst of replicas still hits the cache.
        """
        parts: dict[Held, int] = {(): nodes.bits}
        for bits, charge in self._charges(policy, nodes) if policy.counts else ():
            for held, moved in [(held, members & bits) for held, members in parts.items() if members & bits]:
                parts[held] ^= moved
                parts[*held, charge] = parts.get((*held, charge), 0) | moved
        for used, sharing in self._used(policy, demand, nodes) if policy.has_usage else [((), nodes.bits)]:
            for held, members in parts.items():
                if members & sharing:
                    yield held, used, NodeSet(nodes.index, members & sharing)

    def _charges(self, policy: NodePolicy[Any], nodes: NodeSet) -> Iterator[tuple[int, Any]]:
        """Yield each demand that a hold puts on some of these nodes, with the bits of those nodes."""
        for hold in self._in_flight:
            held = self._cache.held(hold)
            if held.bits & nodes.bits and (charge := policy.charge(hold.pod, self._cluster)) is not None:
                yield held.bits & nodes.bits, charge
            if not_held := nodes.bits & ~held.bits:
                for sharing, charge in policy.shared_charges(hold.pod, self._cluster):
                    if (bits := nodes.index.of(sharing).bits) & self._cache.held(hold.widest).bits:
                        yield bits & not_held, charge

    def _used(self, policy: NodePolicy[Any], demand: Any, nodes: NodeSet) -> list[tuple[Sums, int]]:
        """The sums for the keys that the pod would count under, each with the bits of its nodes."""
        cluster, gone = self._cluster, {self._pod.uid, *self.victims}
        others: Counter[Hashable] = Counter()
        for name in {self._pod.node, *(nodes if self.victims else ())} & cluster.nodes.keys():
            node = NodeView(cluster.nodes[name], cluster, policy)
            others.subtract(_usage_of(policy, (pod for pod in node.pods if pod.uid in gone), node))
        everywhere = self._cache.everywhere()
        alike = Counter(
            (charge, self._cache.held(hold.widest).bits & everywhere.bits)
            for hold in self._in_flight
            if (charge := policy.charge(hold.pod, cluster)) is not None
        )
        for (charge, bits), holds in alike.items():
            most: dict[Hashable, int] = {}
            for key, amount in chain(*self._questions.usage(policy, charge, NodeSet(nodes.index, bits))[0]):
                if amount > most.get(key, 0):
                    most[key] = amount
            for key, amount in most.items():
                others[key] += amount * holds
        bound, known = bound_usage(cluster, policy), nodes & everywhere
        usages, places = self._questions.usage(policy, demand, known)
        sums = [tuple(bound.get(key, 0) + others.get(key, 0) for key, _ in usage) for usage in usages]
        slots: dict[Sums, list[int]] = {}
        for slot, place in zip(known.slots().tolist(), places.tolist(), strict=True):
            slots.setdefault(sums[place], []).append(slot)
        return [(each, nodes.index.bits(np.array(own))) for each, own in slots.items()]


class _BoundUsage:
    """The sum of one policy's `usage` over all bound pods. Only nodes that changed are summed again."""

    def __init__(self, cluster: Cluster, policy: NodePolicy[Any]) -> None:
        self._cluster, self._policy, self._tick, self._version = cluster, policy, -1, 0
        self._by_node: dict[str, Counter[Hashable]] = {}
        self._totals: Counter[Hashable] = Counter()

    def totals(self) -> Mapping[Hashable, int]:
        cluster = self._cluster
        is_same = self._policy.charges_version(cluster) == self._version
        changed = cluster.journal.changed_since(self._tick) if is_same else None
        for name in {*self._by_node, *cluster.nodes} if changed is None else changed:
            for key, amount in self._by_node.pop(name, Counter()).items():
                if left := self._totals.pop(key, 0) - amount:
                    self._totals[key] = left
            if name in cluster.nodes:
                node = NodeView(cluster.nodes[name], cluster, self._policy)
                self._by_node[name] = _usage_of(self._policy, node.pods, node)
                self._totals.update(self._by_node[name])
        self._tick, self._version = cluster.journal.tick, self._policy.charges_version(cluster)
        return self._totals


def bound_usage(cluster: Cluster, policy: NodePolicy[Any]) -> Mapping[Hashable, int]:
    return _bound_usage(cluster, policy).totals()


@cached()
def _bound_usage(cluster: Cluster, policy: NodePolicy[Any]) -> _BoundUsage:
    return _BoundUsage(cluster, policy)


def _usage_of(policy: NodePolicy[Any], pods: Iterable[Pod], node: NodeView[Any]) -> Counter[Hashable]:
    total: Counter[Hashable] = Counter()
    for pod in pods:
        if (charge := policy.charge(pod, node.cluster)) is not None:
            total.update(policy.usage(charge, node))
    return total
