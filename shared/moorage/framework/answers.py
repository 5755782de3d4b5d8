"""One question's answers, in the forms in which the engine reads them."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from itertools import count
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from moorage.cluster.rejection import Postponed
from moorage.framework.node_sets import NodeIndex, NodeSet, Slots

A = TypeVar("A", bound=Hashable)


class Answers(ABC):
    """A policy's answers to one question, for many nodes. Only the cache changes them."""

    def __init__(self, index: NodeIndex) -> None:
        self.index = index
        self.covered = 0
        """The bits of the nodes whose answer is current."""
        self.asked = 0
        """The bits of the nodes that have ever been covered."""
        self.postponed = 0
        """The bits of the nodes whose answer holds for one call only."""
        self.tick = 0

    @abstractmethod
    def put(self, slots: Slots, answers: Sequence[Any], choices: Slots) -> None:
        """`choices` has, for each slot, the place of its answer in `answers`."""

    @abstractmethod
    def size(self) -> int:
        """Estimate the table's memory in bytes."""

    def drop(self, bits: int) -> None:
        self.covered &= ~bits
        self.postponed &= ~bits


class Partition(Answers, Generic[A]):
    """The nodes of each answer."""

    def __init__(self, index: NodeIndex) -> None:
        super().__init__(index)
        self._bits: dict[A, int] = {}

    def items(self) -> Iterator[tuple[A, NodeSet]]:
        return ((answer, NodeSet(self.index, bits)) for answer, bits in self._bits.items())

    def nodes(self, answer: A) -> NodeSet:
        return NodeSet(self.index, self._bits.get(answer, 0))

    def put(self, slots: Slots, answers: Sequence[A], choices: Slots) -> None:
        codes: dict[A, int] = {}
        coded = np.array([codes.setdefault(answer, len(codes)) for answer in answers])[choices]
        for answer, code in codes.items():
            self._bits[answer] = self._bits.get(answer, 0) | self.index.bits(slots[coded == code])
            if isinstance(answer, Postponed):
                self.postponed |= self._bits[answer]

    def size(self) -> int:
        return (len(self._bits) + 1) * (len(self.index) // 8 + 500)

    def drop(self, bits: int) -> None:
        super().drop(bits)
        self._bits = {answer: left for answer, had in self._bits.items() if (left := had & self.covered)}


class NodesByGroup(Partition[str | None]):
    """Each group's nodes, and each node's group. It always covers the whole cluster."""

    def __init__(self, index: NodeIndex) -> None:
        super().__init__(index)
        self.by_node: dict[str, str | None] = {}

    def among(self, nodes: NodeSet) -> tuple[str, ...]:
        return tuple(sorted(group for group, bits in self._bits.items() if group and bits & nodes.bits))

    def put(self, slots: Slots, answers: Sequence[str | None], choices: Slots) -> None:
        super().put(slots, answers, choices)
        groups = np.array(answers, object)[choices]
        self.by_node.update(zip(self.index.names[slots].tolist(), groups.tolist(), strict=True))

    def size(self) -> int:
        return super().size() + 30 * len(self.by_node)

    def drop(self, bits: int) -> None:
        for name in NodeSet(self.index, bits & self.covered):
            del self.by_node[name]
        super().drop(bits)


class Numbers(Answers):
    """A number for each node."""

    def __init__(self, index: NodeIndex) -> None:
        super().__init__(index)
        self._values = np.zeros(0)

    @property
    def values(self) -> NDArray[np.float64]:
        """The numbers, by slot. Those of nodes that are not covered mean nothing."""
        if len(self._values) < len(self.index):
            self._values = np.concatenate([self._values, np.zeros(len(self.index) - len(self._values))])
        return self._values

    def put(self, slots: Slots, answers: Sequence[Any], choices: Slots) -> None:
        values = np.array(answers, float)[choices]
        if (unknown := np.isnan(values)).any():
            self.postponed |= self.index.bits(slots[unknown])
            values[unknown] = 0
        self.values[slots] = values

    def size(self) -> int:
        return self._values.nbytes + 500


class NodeKeys(Numbers):
    """Nodes that are alike have the same number."""

    def __init__(self, index: NodeIndex) -> None:
        super().__init__(index)
        self._numbers: dict[Hashable, int] = {}
        self._answers: dict[int, Hashable] = {}
        """The reverse of `_numbers`, once it is needed."""
        self._next = count()

    def put(self, slots: Slots, answers: Sequence[Hashable], choices: Slots) -> None:
        numbers = [self._numbers.setdefault(answer, next(self._next)) for answer in answers]
        super().put(slots, numbers, choices)
        self._answers = {}
        if len(self._numbers) > 2 * len(self.index):
            used = set(self.values.tolist())
            self._numbers = {answer: number for answer, number in self._numbers.items() if number in used}

    def distinct(self, slots: Slots) -> tuple[list[Any], Slots]:
        """The answers of these nodes, each once, and for each slot the place of its answer among them."""
        numbers, places = np.unique(self.values[slots], return_inverse=True)
        self._answers = self._answers or {number: answer for answer, number in self._numbers.items()}
        return [self._answers[number] for number in numbers.tolist()], places

    def size(self) -> int:
        return super().size() + 300 * len(self._numbers)
