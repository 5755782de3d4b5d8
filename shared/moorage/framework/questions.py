"""Asks policies about nodes, through the cache."""

from collections.abc import Hashable, Iterable, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from moorage.cluster.node import Node
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.framework.answers import Answers, NodeKeys, NodesByGroup, Numbers, Partition
from moorage.framework.cache import Cache
from moorage.framework.node_sets import FEW, NodeSet, Slots
from moorage.framework.policy import NodePolicy, NodeView
from moorage.framework.quota import AnyPolicy, QuotaPolicy

T = TypeVar("T", bound=Answers)
Usage = tuple[tuple[Hashable, int], ...]
"""The items of a policy's `usage`."""
Sums = tuple[int, ...]
"""The values of `node.used`. Without the keys, all racks that are equally full share one answer."""

FEW_UNPREPARED = 500
"""A call can read so many nodes itself in good time. Preparing those too would repeat at every binding."""


@dataclass(slots=True)
class Question:
    """One method of a policy, for one demand."""

    cluster: Cluster
    policy: AnyPolicy
    method: Any
    demand: Any
    held: tuple[Any, ...] = ()
    used: Sums = ()
    victims: Set[str] = frozenset()
    brief: bool = False

    def answer(self, node: Node) -> Any:
        used: Iterable[tuple[Hashable, int]] = ()
        if self.used and isinstance(self.policy, NodePolicy):
            keys = self.policy.usage(self.demand, NodeView(node, self.cluster, self.policy))
            used = tuple(zip(keys, self.used, strict=True))
        view = NodeView(node, self.cluster, self.policy, self.held, used, self.victims, self.brief)
        return self.method(self.demand, view)


class Questions:
    def __init__(self, cluster: Cluster, earlier: "Questions | None" = None) -> None:
        self.cluster = cluster
        self.cache = Cache(cluster)
        self._latest: dict[tuple[str, type[Answers]], Question] = {
            key: replace(each, cluster=cluster) for key, each in (earlier._latest if earlier else {}).items()
        }
        """The last question to each policy, by form of answer. The next pod will probably ask the same."""
        self._unprepared: set[str] = set()
        self._prepared_tick = -1

    def rejections(
        self,
        policy: NodePolicy[Any],
        demand: Any,
        nodes: NodeSet,
        held: tuple[Any, ...],
        used: Sums,
        victims: Set[str],
    ) -> tuple[Partition[Rejection | None], Question]:
        """The table keeps only reasons. The question gives any node's numbers."""
        question = Question(
            self.cluster, policy, policy.filter, demand, held, used, victims, len(nodes) > FEW
        )
        if victims:  # What a node is like without them is asked once, so it is not worth keeping.
            return self.cache.once(Partition, nodes, question.answer), question
        return self._ask(Partition, question, nodes), question

    def scores(
        self, policy: NodePolicy[Any], demand: Any, nodes: NodeSet, held: tuple[Any, ...], used: Sums
    ) -> Numbers:
        return self._ask(Numbers, Question(self.cluster, policy, policy.score, demand, held, used), nodes)

    def groups(self, policy: QuotaPolicy[Any], demand: Any) -> NodesByGroup:
        return self._ask(
            NodesByGroup, Question(self.cluster, policy, policy.group, demand), self.cache.everywhere()
        )

    def usage(self, policy: NodePolicy[Any], demand: Any, nodes: NodeSet) -> tuple[list[Usage], Slots]:
        """Each `usage` that the demand has on these nodes, and which of them each slot has."""

        def answer(node: Node) -> Usage:
            return tuple(policy.usage(demand, NodeView(node, self.cluster, policy)).items())

        return self.cache.table(NodeKeys, (policy.name, "usage", demand), nodes, answer).distinct(
            nodes.slots()
        )

    def prepare(self, most: int) -> bool:
        index, everywhere = self.cache.index, self.cache.everywhere()
        nowhere = NodeSet(index)
        for (_, form), question in self._latest.items():
            alike = (
                self._alike(question, nowhere)
                if question.policy.is_current(question.demand, self.cluster)
                else None
            )
            if alike is None:
                continue
            table = self._table(form, question, nowhere)
            stale = everywhere.bits & (~alike.covered | table.asked & ~table.covered)
            if stale.bit_count() >= most:
                some = NodeSet(index, index.bits(NodeSet(index, stale).slots()[:most]))
                self._alike(question, some)
                self._table(form, question, NodeSet(index, some.bits & table.asked))
                return True
        return False

    def prepare_nodes(self, policies: Sequence[AnyPolicy], most: int) -> bool:
        cluster = self.cluster
        changed = cluster.journal.changed_since(self._prepared_tick)
        self._unprepared.update(cluster.nodes if changed is None else changed)
        self._prepared_tick = cluster.journal.tick
        if len(self._unprepared) < max(most, FEW_UNPREPARED):
            return False
        for name in [self._unprepared.pop() for _ in range(most)]:
            for policy in policies if name in cluster.nodes else ():
                policy.prepare(NodeView(cluster.nodes[name], cluster, policy))
        return True

    def _ask(self, form: type[T], question: Question, nodes: NodeSet) -> T:
        if not (question.held or question.used):
            self._latest[question.policy.name, form] = question
        return self._table(form, question, nodes)

    def _table(self, form: type[T], question: Question, nodes: NodeSet) -> T:
        version = question.policy.charges_version(self.cluster)
        key = (question.policy.name, form, question.demand, question.held, question.used, version)
        return self.cache.table(form, key, nodes, question.answer, partial(self._alike, question))

    def _alike(self, question: Question, nodes: NodeSet) -> NodeKeys | None:
        key = question.policy.node_key(question.demand, question.held)
        if key is None:
            return None
        read = Question(self.cluster, question.policy, key.read, key.context)
        return self.cache.table(NodeKeys, key, nodes, read.answer)
