"""Sets of nodes as the bits of an integer, which makes a union or difference of thousands nearly free."""

from collections.abc import Iterable, Iterator, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

Slots = NDArray[np.intp]

FEW = 16
"""Up to this many nodes, a plain loop beats the fixed cost of an array."""


class Roster:
    """Gives each node a slot, which is its bit and its place in arrays. No slot is used twice."""

    def __init__(self) -> None:
        self.slots: dict[str, int] = {}
        self.names: NDArray[np.object_] = np.empty(0, object)

    def __len__(self) -> int:
        return len(self.slots)

    def add(self, names: Iterable[str]) -> None:
        if new := [name for name in names if name not in self.slots]:
            self.slots.update(zip(new, range(len(self), len(self) + len(new)), strict=True))
            self.names = np.concatenate([self.names, np.array(new, object)])

    def of(self, names: Iterable[str]) -> "NodeSet":
        if (
            isinstance(names, NodeSet)
            and names.roster is self
            and (not names.strangers or self.slots.keys().isdisjoint(names.strangers))
        ):
            return names
        names = names if isinstance(names, list) else list(names)
        if len(names) > FEW:
            return self.listed(names)
        strangers = frozenset(name for name in names if name not in self.slots)
        return NodeSet(self, sum(1 << self.slots[name] for name in {*names} - strangers), strangers)

    def listed(self, names: Sequence[str]) -> "NodeList":
        try:
            slots = np.fromiter(map(self.slots.__getitem__, names), np.intp, len(names))
        except KeyError:
            strangers = frozenset(name for name in names if name not in self.slots)
            known = self.listed([name for name in names if name not in strangers])
            return NodeList(self, known.bits, strangers, names, None)
        return NodeList(self, self.bits(slots), frozenset(), names, slots)

    def bits(self, slots: Slots) -> int:
        if len(slots) <= FEW:
            return sum(1 << slot for slot in set(slots.tolist()))
        flags = np.zeros(len(self), bool)
        flags[slots] = True
        return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


class NodeSet(Set[str]):
    """An immutable set of names. It works with any other set, and fastest with one of the same roster."""

    __slots__ = ("bits", "roster", "strangers")

    def __init__(self, roster: Roster, bits: int = 0, strangers: frozenset[str] = frozenset()) -> None:
        self.roster = roster
        self.bits = bits
        self.strangers = strangers
        """Names that the roster lacked. A caller can send any, so they get no slot."""

    @classmethod
    def _from_iterable(cls, names: Iterable[Any]) -> frozenset[Any]:
        return frozenset(names)

    def flags(self) -> NDArray[np.bool_]:
        """By slot."""
        size = len(self.roster)
        packed = np.frombuffer(self.bits.to_bytes(size // 8 + 1, "little"), np.uint8)
        return np.unpackbits(packed, count=size, bitorder="little").view(bool)

    def slots(self) -> Slots:
        return self.flags().nonzero()[0]

    def __iter__(self) -> Iterator[str]:
        names: list[str] = self.roster.names[self.slots()].tolist() if self.bits else []
        names.extend(self.strangers)
        return iter(names)

    def __len__(self) -> int:
        return self.bits.bit_count() + len(self.strangers)

    def __bool__(self) -> bool:
        return bool(self.bits or self.strangers)

    def __contains__(self, name: object) -> bool:
        slot = self.roster.slots.get(name) if isinstance(name, str) else None
        return name in self.strangers or (slot is not None and bool(self.bits >> slot & 1))

    def __and__(self, other: Set[Any]) -> "NodeSet":
        one, two = self.roster.of(self), self.roster.of(other)
        return NodeSet(self.roster, one.bits & two.bits, one.strangers & two.strangers)

    def __or__(self, other: Set[Any]) -> "NodeSet":
        one, two = self.roster.of(self), self.roster.of(other)
        return NodeSet(self.roster, one.bits | two.bits, one.strangers | two.strangers)

    def __sub__(self, other: Set[Any]) -> "NodeSet":
        one, two = self.roster.of(self), self.roster.of(other)
        return NodeSet(self.roster, one.bits & ~two.bits, one.strangers - two.strangers)

    def __le__(self, other: Set[Any]) -> bool:
        return not self - other

    def isdisjoint(self, other: Iterable[Any]) -> bool:
        return not self & self.roster.of(other)

    def __repr__(self) -> str:
        return f"NodeSet({sorted(self)})"


class NodeList(NodeSet):
    """One that remembers the order in which its names came."""

    __slots__ = ("_names", "_slots")

    def __init__(
        self, roster: Roster, bits: int, strangers: frozenset[str], names: Sequence[str], slots: Slots | None
    ) -> None:
        super().__init__(roster, bits, strangers)
        self._names = names
        self._slots = slots

    def among(self, nodes: Set[str]) -> list[str]:
        """Its names that are in the other set, in their order."""
        if self._slots is None:
            return list(filter(frozenset(nodes).__contains__, self._names))
        kept = self._slots[self.roster.of(nodes).flags()[self._slots]]
        return self.roster.names[kept].tolist()  # type: ignore[no-any-return]
