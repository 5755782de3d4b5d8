"""Bin packing in which each item may use only some of the bins."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

MAX_STEPS = 2000
"""A search that needs more steps finds no room. That takes a dozen different sizes and a tight fit."""


class Item(NamedTuple):
    size: int
    bins: tuple[str, ...]


def pack(items: Sequence[Item], room: Mapping[str, int]) -> list[str] | None:
    """A bin for each item, if there is any way. It prefers the fullest bin that has room."""
    free = dict(room)
    order = sorted(range(len(items)), key=lambda at: (len(items[at].bins) > 1, -items[at].size))
    users = {name: frozenset(item.bins for item in items if name in item.bins) for name in free}

    def options(item: Item) -> Iterator[str]:
        # Bins with the same room and the same users are interchangeable, so one of them is enough.
        distinct = {(free[name], users[name]): name for name in reversed(_with_room(item, free))}
        return iter(sorted(distinct.values(), key=free.__getitem__))

    chosen: list[str] = []
    untried: list[Iterator[str]] = []
    backtracks = 0
    while len(chosen) < len(items):
        item = items[order[len(chosen)]]
        if len(untried) == len(chosen):
            untried.append(options(item))
        if (name := next(untried[-1], None)) is not None:
            free[name] -= item.size
            chosen.append(name)
        elif chosen and backtracks < MAX_STEPS:
            untried.pop()
            last = chosen.pop()
            free[last] += items[order[len(chosen)]].size
            backtracks += 1
        else:
            return None
    return [name for _, name in sorted(zip(order, chosen, strict=True))]


def fits_in_any_order(items: Sequence[Item], room: Mapping[str, int]) -> bool:
    """Whether all items find room however they arrive, if each takes the fullest bin that holds it."""
    start = tuple(room.items()), tuple(sorted(items))
    pending, seen = [start], {start}
    while pending:
        state, left = pending.pop()
        free, total = dict(state), sum(item.size for item in left)
        distinct = dict.fromkeys(left)
        if not any(_can_be_crowded_out(item, total - item.size, free) for item in distinct):
            continue
        for item in distinct:
            name = min(_with_room(item, free), key=free.__getitem__, default=None)
            if name is None or len(seen) > MAX_STEPS:
                return False
            at = left.index(item)
            after = tuple((free | {name: free[name] - item.size}).items()), left[:at] + left[at + 1 :]
            if after not in seen:
                seen.add(after)
                pending.append(after)
    return True


def _can_be_crowded_out(item: Item, size_of_others: int, free: Mapping[str, int]) -> bool:
    """Whether the other items are enough to leave each of its bins just too full for it."""
    return size_of_others >= sum(free[name] - item.size + 1 for name in _with_room(item, free))


def _with_room(item: Item, free: Mapping[str, int]) -> list[str]:
    return [name for name in item.bins if name in free and free[name] >= item.size]
