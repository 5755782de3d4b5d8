"""Finds the selectors that match some labels, without trying every one."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

from moorage.cluster.selector import Selector, matches

T = TypeVar("T")


class SelectorIndex(Generic[T]):
    """A selector is filed under the rarest label that it requires. One with none is always tried."""

    def __init__(self, items: Iterable[tuple[Selector | None, T]]) -> None:
        """An item without a selector matches nothing."""
        self._items = [(selector, item) for selector, item in items if selector is not None]
        self._always: list[int] = []
        self._by_label: dict[tuple[str, str], list[int]] = {}
        required = [
            [{(each.key, value) for value in each.values} for each in selector if each.operator == "In"]
            for selector, _ in self._items
        ]
        uses = Counter(label for choices in required for labels in choices for label in labels)
        for position, choices in enumerate(required):
            if not choices:
                self._always.append(position)
            for label in min(choices, key=lambda labels: sum(map(uses.__getitem__, labels)), default=()):
                self._by_label.setdefault(label, []).append(position)

    def matching(self, labels: Mapping[str, str]) -> list[T]:
        """The items, in the order in which they were given."""
        if not self._items:
            return []
        filed = (position for label in labels.items() for position in self._by_label.get(label, ()))
        candidates = map(self._items.__getitem__, sorted([*self._always, *filed]))
        return [item for selector, item in candidates if matches(selector, labels)]
