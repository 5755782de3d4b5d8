"""Answers per demand and node, dropped when that node changes."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Set
from itertools import filterfalse
from typing import Any, Generic, TypeVar

from moorage.model.cluster import Cluster
from moorage.model.node import Node

A = TypeVar("A", bound=Hashable)

MOST_ANSWERS = 500_000
MOST_TABLES = 4096


class Table(Generic[A]):
    """One question's answers. Read them; never change them."""

    def __init__(self, tick: int) -> None:
        self.by_node: dict[str, A] = {}
        self.by_answer: dict[A, set[str]] = {}
        self.tick = tick

    def put(self, node: str, answer: A) -> None:
        self.by_node[node] = answer
        self.by_answer.setdefault(answer, set()).add(node)

    def drop(self, node: str) -> None:
        if node in self.by_node:
            answer = self.by_node.pop(node)
            self.by_answer[answer].remove(node)
            if not self.by_answer[answer]:
                del self.by_answer[answer]


class Cache:
    def __init__(self, cluster: Cluster, most_answers: int = MOST_ANSWERS) -> None:
        self.cluster = cluster
        self._tables: OrderedDict[Hashable, Table[Any]] = OrderedDict()
        self._most_answers = most_answers
        self._answers = 0

    def __len__(self) -> int:
        return self._answers

    def table(self, question: Hashable, nodes: Set[str], answer: Callable[[Node], A]) -> Table[A]:
        """A table that covers at least these nodes, all of which must be in the cluster."""
        journal, known = self.cluster.journal, self.cluster.nodes
        table: Table[Any] = self._tables.pop(question, Table(journal.tick))
        self._answers -= len(table.by_node)
        changed = journal.changed_since(table.tick)
        for node in list(table.by_node) if changed is None else changed:
            table.drop(node)
        table.tick = journal.tick
        if len(table.by_node) < len(known):
            for node in list(filterfalse(table.by_node.__contains__, nodes)):
                table.put(node, answer(known[node]))
        self._tables[question] = table
        self._answers += len(table.by_node)
        while self._tables and (self._answers > self._most_answers or len(self._tables) > MOST_TABLES):
            self._answers -= len(self._tables.popitem(last=False)[1].by_node)
        return table
