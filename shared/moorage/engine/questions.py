"""Asks policies about nodes, through the cache."""

from collections.abc import Hashable, Set
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from moorage.engine.cache import Cache
from moorage.engine.nodes import FEW, NodeSet
from moorage.engine.tables import Likenesses, Numbers, Partition, Pools, Table
from moorage.model.cluster import Cluster
from moorage.model.node import Node
from moorage.model.policy import AnyPolicy, NodePolicy, NodeView, QuotaPolicy, Rejection

T = TypeVar("T", bound=Table)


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
    def __init__(self, cluster: Cluster, lenses: dict[str, tuple[AnyPolicy, Hashable]] | None = None) -> None:
        self.cluster = cluster
        self.cache = Cache(cluster)
        self.lenses = lenses or {}
        """By policy name: the one used last."""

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

    def pools(self, policy: QuotaPolicy[Any], demand: Any) -> Pools:
        return self._ask(Pools, Question(self.cluster, policy, policy.pool, demand), self.cache.everywhere())

    def prepare(self, most: int) -> bool:
        for policy, lens in self.lenses.values():
            everywhere, nowhere = self.cache.everywhere(), NodeSet(self.cache.roster)
            if stale := everywhere - NodeSet(nowhere.roster, self._alike(policy, lens, nowhere).covered):
                self._alike(policy, lens, NodeSet(stale.roster, stale.roster.bits(stale.slots()[:most])))
                return True
        return False

    def _ask(self, form: type[T], question: Question, nodes: NodeSet) -> T:
        policy = question.policy
        version = self.cluster.version(*policy.depends_on)
        key = (policy.name, form, question.demand, question.held, version)
        return self.cache.table(form, key, nodes, question.answer, partial(self._alike_for, question))

    def _alike_for(self, question: Question, nodes: NodeSet) -> Likenesses | None:
        policy = question.policy
        lens = policy.lens(question.demand, question.held)
        if lens is None:
            return None
        self.lenses[policy.name] = policy, lens
        return self._alike(policy, lens, nodes)

    def _alike(self, policy: AnyPolicy, lens: Hashable, nodes: NodeSet) -> Likenesses:
        key = (policy.name, Likenesses, lens, self.cluster.version(*policy.depends_on))
        question = Question(self.cluster, policy, policy.likeness, lens)
        return self.cache.table(Likenesses, key, nodes, question.answer)
