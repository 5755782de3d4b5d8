"""Asks policies about nodes, through the cache."""

from collections.abc import Set
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from moorage.cluster.node import Node
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.framework.answers import Answers, Likenesses, Numbers, Partition, Pools
from moorage.framework.cache import Cache
from moorage.framework.node_sets import FEW, NodeSet
from moorage.framework.policy import AnyPolicy, NodePolicy, NodeView, QuotaPolicy

T = TypeVar("T", bound=Answers)


@dataclass(slots=True)
class Question:
    """One method of a policy, for one demand."""

    cluster: Cluster
    policy: AnyPolicy
    method: Any
    demand: Any
    held: tuple[Any, ...] = ()
    victims: Set[str] = frozenset()
    brief: bool = False

    def answer(self, node: Node) -> Any:
        view = NodeView(node, self.cluster, self.policy, self.held, self.victims, self.brief)
        return self.method(self.demand, view)


class Questions:
    def __init__(self, cluster: Cluster, earlier: "Questions | None" = None) -> None:
        self.cluster = cluster
        self.cache = Cache(cluster)
        self._latest: dict[tuple[str, type[Answers]], Question] = {
            key: replace(each, cluster=cluster) for key, each in (earlier._latest if earlier else {}).items()
        }
        """For each policy and form of answer. The next pod will probably ask the same."""

    def rejections(
        self, policy: NodePolicy[Any], demand: Any, nodes: NodeSet, held: tuple[Any, ...], victims: Set[str]
    ) -> tuple[Partition[Rejection | None], Question]:
        """The table keeps only reasons. The question gives any node's numbers."""
        question = Question(self.cluster, policy, policy.filter, demand, held, victims, len(nodes) > FEW)
        if victims:  # What a node is like without them is asked once, so it is not worth keeping.
            return self.cache.once(Partition, nodes, question.answer), question
        return self._ask(Partition, question, nodes), question

    def scores(self, policy: NodePolicy[Any], demand: Any, nodes: NodeSet) -> Numbers:
        return self._ask(Numbers, Question(self.cluster, policy, policy.score, demand), nodes)

    def groups(self, policy: QuotaPolicy[Any], demand: Any) -> Pools:
        return self._ask(Pools, Question(self.cluster, policy, policy.group, demand), self.cache.everywhere())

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

    def _ask(self, form: type[T], question: Question, nodes: NodeSet) -> T:
        if not question.held:
            self._latest[question.policy.name, form] = question
        return self._table(form, question, nodes)

    def _table(self, form: type[T], question: Question, nodes: NodeSet) -> T:
        policy = question.policy
        key = (policy.name, form, question.demand, question.held)
        version = self.cluster.version(*policy.depends_on)
        return self.cache.table(form, key, nodes, question.answer, partial(self._alike, question), version)

    def _alike(self, question: Question, nodes: NodeSet) -> Likenesses | None:
        policy = question.policy
        lens = policy.lens(question.demand, question.held)
        if lens is None:
            return None
        likeness = Question(self.cluster, policy, policy.likeness, lens)
        version = self.cluster.version(*policy.depends_on)
        return self.cache.table(
            Likenesses, (policy.name, Likenesses, lens), nodes, likeness.answer, version=version
        )
