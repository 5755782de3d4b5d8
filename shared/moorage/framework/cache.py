"""Answers per question and node, dropped when that node changes."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import TypeVar, cast

import numpy as np
from msgspec import ValidationError

from moorage.cluster.node import Node
from moorage.cluster.state import Cluster
from moorage.framework.answers import Answers, NodeKeys
from moorage.framework.holds import HOLDS, Hold
from moorage.framework.node_sets import FEW, NodeIndex, NodeSet

T = TypeVar("T", bound=Answers)

MAX_BYTES = 48 * 2**20
MAX_TABLES = 4096
"""The number of tables is limited too, since their questions take memory."""
SPARE_HOLDS = 64
SHORT_LIST_BYTES = 100


class Cache:
    def __init__(self, cluster: Cluster, max_bytes: int = MAX_BYTES) -> None:
        self.cluster = cluster
        self.index = NodeIndex()
        self.size = 0
        """The estimated memory of all tables, in bytes."""
        self._max_bytes = max_bytes
        self._tables: OrderedDict[Hashable, tuple[Answers, int]] = OrderedDict()
        """Each question's answers and their size, least recently used first."""
        self._held: dict[int, tuple[Hold, NodeSet]] = {}
        self._tick = -1
        self._everywhere = NodeSet(self.index)
        self._changed_since: dict[int, int] = {}

    @property
    def is_worn(self) -> bool:
        """Whether most slots are those of removed nodes. An autoscaler never uses a name twice."""
        return len(self.index) > 2 * len(self.cluster.nodes) + 1000

    def everywhere(self) -> NodeSet:
        """The cluster's nodes. From this call on, each has a slot."""
        journal, nodes = self.cluster.journal, self.cluster.nodes
        if self._tick != journal.tick:
            changed = journal.changed_since(self._tick)
            present = list(nodes) if changed is None else [name for name in changed if name in nodes]
            self.index.add(present)
            stale = -1 if changed is None else self.index.of(changed).bits
            bits = self._everywhere.bits & ~stale | self.index.of(present).bits
            self._everywhere, self._changed_since = NodeSet(self.index, bits), {self._tick: stale}
            self._tick = journal.tick
        return self._everywhere

    def held(self, hold: Hold) -> NodeSet:
        """A hold's nodes. It can name thousands, and every call during its life reads them."""
        index = self.everywhere().index
        if len(hold.listed) < SHORT_LIST_BYTES:
            return index.of(hold.nodes)
        if id(hold) not in self._held:
            if len(self._held) >= SPARE_HOLDS + 2 * len(self.cluster.all(HOLDS)):
                self._held.clear()
            try:
                nodes = index.read(hold.listed)
            except ValidationError:
                return index.of(hold.nodes)
            self._held[id(hold)] = hold, NodeSet(index, nodes.bits, nodes.unknown_nodes)
        return index.of(self._held[id(hold)][1])

    def table(
        self,
        form: type[T],
        question: Hashable,
        nodes: NodeSet,
        answer: Callable[[Node], object],
        alike: Callable[[NodeSet], NodeKeys | None] | None = None,
    ) -> T:
        """A question's answers, made current for these nodes. Of nodes with the same key, one is asked."""
        wanted = nodes.bits & self.everywhere().bits
        table, size = self._tables.pop(question) if question in self._tables else (form(self.index), 0)
        self.size -= size
        if table.postponed:
            table.drop(table.postponed)
        if table.covered and table.tick != self._tick:
            table.drop(self._changed(table.tick))
        table.tick = self._tick
        if missing := NodeSet(self.index, wanted & ~table.covered):
            self._fill(table, missing, answer, alike(missing) if alike and len(missing) > FEW else None)
        self._keep(question, table)
        return cast(T, table)

    def once(self, form: type[T], nodes: NodeSet, answer: Callable[[Node], object]) -> T:
        """A table that is not kept."""
        table = form(self.index)
        self._fill(table, nodes & self.everywhere(), answer, None)
        return table

    def _changed(self, tick: int) -> int:
        if tick not in self._changed_since:
            changed = self.cluster.journal.changed_since(tick)
            self._changed_since[tick] = -1 if changed is None else self.index.of(changed).bits
        return self._changed_since[tick]

    def _fill(
        self, table: Answers, missing: NodeSet, answer: Callable[[Node], object], alike: NodeKeys | None
    ) -> None:
        asked = slots = missing.slots()
        if alike is None:
            choices = np.arange(len(slots))
        else:
            _, firsts, choices = np.unique(alike.values[slots], return_index=True, return_inverse=True)
            asked = slots[firsts]
        nodes = self.cluster.nodes
        table.put(slots, [answer(nodes[name]) for name in self.index.names[asked].tolist()], choices)
        table.covered |= missing.bits
        table.asked |= missing.bits

    def _keep(self, question: Hashable, table: Answers) -> None:
        size = table.size()
        self._tables[question] = table, size
        self.size += size
        while self.size > self._max_bytes or len(self._tables) > MAX_TABLES:
            self.size -= self._tables.popitem(last=False)[1][1]
