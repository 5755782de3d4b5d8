"""A kind of record, and the indexes over it."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from moorage.model.record import Record

R = TypeVar("R", bound=Record)


@dataclass(frozen=True, eq=False)
class Index(Generic[R]):
    key: Callable[[R], Any]
    """None leaves the record out."""
    by_node: bool = False
    """The key is a node's name, and a change to the record drops what is cached about that node."""
    many: bool = False
    """`key` gives any number of keys."""

    def keys(self, key: Any) -> Collection[Hashable]:
        """From what `key` gave."""
        if key is None:
            return ()
        return set(key) if self.many else (key,)


@dataclass(frozen=True, eq=False)
class Kind(Generic[R]):
    name: str
    """Also the name of its Redis hash and, if it is watched, the resource's plural."""
    type: type[R]
    indexes: tuple[Index[R], ...] = ()
