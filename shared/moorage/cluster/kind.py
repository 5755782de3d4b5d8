"""A kind of record, and the indexes over it."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from moorage.cluster.record import Record

R = TypeVar("R", bound=Record)


@dataclass(frozen=True, eq=False)
class Kind(Generic[R]):
    name: str
    """The name of the kind's Redis hash. If the kind is watched, this is the resource's plural."""
    type: type[R]
    per_node: bool = False
    """Whether a record's key is a node's name. A change to the record then counts as a change to the node."""
    indexes: "list[Index[R]]" = field(default_factory=list, repr=False)
    trackers: "list[Any]" = field(default_factory=list, repr=False)
    """The `Tracker` classes that follow its changes."""


@dataclass(frozen=True, eq=False)
class Index(Generic[R]):
    """Finds a kind's records by a key. It adds itself to its kind, so any module can define one."""

    kind: Kind[R]
    key: Callable[[R], Any]
    """Gives a record's key, or None to leave the record out."""
    by_node: bool = False
    """Whether the key is a node's name. A change to the record then counts as a change to that node."""
    many: bool = False
    """Whether `key` gives any number of keys."""

    def __post_init__(self) -> None:
        self.kind.indexes.append(self)

    def listed(self, key: Any) -> Collection[Hashable]:
        """The keys in a result of `key`."""
        if key is None:
            return ()
        return set(key) if self.many else (key,)
