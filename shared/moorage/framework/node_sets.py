"""Sets of nodes as the bits of an integer, which makes a union or difference of thousands nearly free."""

from collections.abc import Iterable, Iterator, Sequence, Set
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from moorage.framework.holds import listed

Slots = NDArray[np.intp]

FEW = 16
"""Up to this many nodes, a plain loop beats the fixed cost of an array."""

_decode_names = msgspec.json.Decoder(list[str]).decode


class NodeIndex:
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
            and names.index is self
            and (not names.unknown_nodes or self.slots.keys().isdisjoint(names.unknown_nodes))
        ):
            return names
        names = names if isinstance(names, list) else list(names)
        if len(names) > FEW:
            return self.listed(names)
        unknown_nodes = frozenset(name for name in names if name not in self.slots)
        return NodeSet(self, sum(1 << self.slots[name] for name in {*names} - unknown_nodes), unknown_nodes)

    def listed(self, names: Sequence[str]) -> "NodeList":
        try:
            slots = np.fromiter(map(self.slots.__getitem__, names), np.intp, len(names))
        except KeyError:
            unknown_nodes = frozenset(name for name in names if name not in self.slots)
            known = self.listed([name for name in names if name not in unknown_nodes])
            return NodeList(self, known.bits, unknown_nodes, list(names))
        return NodeList(self, self.bits(slots), frozenset(), slots)

    def read(self, raw: msgspec.Raw) -> "NodeList":
        """Decode a JSON list of node names. Raises DecodeError."""
        return self.listed(_decode_names(raw))

    def write(self, slots: Slots) -> msgspec.Raw:
        """Encode these nodes as a JSON list of names."""
        return msgspec.Raw(msgspec.json.encode(self.names[slots].tolist()))

    def bits(self, slots: Slots) -> int:
        if len(slots) <= FEW:
            return sum(1 << slot for slot in set(slots.tolist()))
        flags = np.zeros(len(self), bool)
        flags[slots] = True
        return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


class NodeSet(Set[str]):
    """An immutable set of names. It works with any other set, and fastest with one of the same index."""

    __slots__ = ("bits", "index", "unknown_nodes")

    def __init__(self, index: NodeIndex, bits: int = 0, unknown_nodes: frozenset[str] = frozenset()) -> None:
        self.index = index
        self.bits = bits
        self.unknown_nodes = unknown_nodes
        """The names that the index lacked. A caller can send any, so they get no slot."""

    @classmethod
    def _from_iterable(cls, names: Iterable[Any]) -> frozenset[Any]:
        return frozenset(names)

    def flags(self) -> NDArray[np.bool_]:
        """Whether each slot is in the set."""
        size = len(self.index)
        packed = np.frombuffer(self.bits.to_bytes(size // 8 + 1, "little"), np.uint8)
        return np.unpackbits(packed, count=size, bitorder="little").view(bool)

    def slots(self) -> Slots:
        return self.flags().nonzero()[0]

    def __iter__(self) -> Iterator[str]:
        names: list[str] = self.index.names[self.slots()].tolist() if self.bits else []
        names.extend(self.unknown_nodes)
        return iter(names)

    def __len__(self) -> int:
        return self.bits.bit_count() + len(self.unknown_nodes)

    def __bool__(self) -> bool:
        return bool(self.bits or self.unknown_nodes)

    def __contains__(self, name: object) -> bool:
        slot = self.index.slots.get(name) if isinstance(name, str) else None
        return name in self.unknown_nodes or (slot is not None and bool(self.bits >> slot & 1))

    def __and__(self, other: Set[Any]) -> "NodeSet":
        one, two = self.index.of(self), self.index.of(other)
        return NodeSet(self.index, one.bits & two.bits, one.unknown_nodes & two.unknown_nodes)

    def __or__(self, other: Set[Any]) -> "NodeSet":
        one, two = self.index.of(self), self.index.of(other)
        return NodeSet(self.index, one.bits | two.bits, one.unknown_nodes | two.unknown_nodes)

    def __sub__(self, other: Set[Any]) -> "NodeSet":
        one, two = self.index.of(self), self.index.of(other)
        return NodeSet(self.index, one.bits & ~two.bits, one.unknown_nodes - two.unknown_nodes)

    def __le__(self, other: Set[Any]) -> bool:
        return not self - other

    def isdisjoint(self, other: Iterable[Any]) -> bool:
        return not self & self.index.of(other)

    def __repr__(self) -> str:
        return f"NodeSet({sorted(self)})"


class NodeList(NodeSet):
    """A set of nodes that remembers the order in which its names came."""

    __slots__ = ("_order",)

    def __init__(
        self, index: NodeIndex, bits: int, unknown_nodes: frozenset[str], order: Slots | list[str]
    ) -> None:
        super().__init__(index, bits, unknown_nodes)
        self._order = order

    def among(self, nodes: Set[str]) -> msgspec.Raw:
        """Encode as JSON, in their order, the names that are also in the other set."""
        if isinstance(self._order, list):
            return listed(filter(frozenset(nodes).__contains__, self._order))
        return self.index.write(self._order[self.index.of(nodes).flags()[self._order]])


def as_json(nodes: Set[str]) -> msgspec.Raw:
    if isinstance(nodes, NodeSet) and nodes.bits and not nodes.unknown_nodes:
        return nodes.index.write(nodes.slots())
    return listed(nodes)
