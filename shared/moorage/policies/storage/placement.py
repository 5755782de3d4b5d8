"""The one placement that serves filter, score and allocation.

It finds room for a pod's volumes together with all others that are on their way to the node. It
searches, because no greedy rule keeps its promise: one can fail on a part of what it placed whole.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from moorage.model.policy import Rejection
from moorage.model.storage.report import WHOLE_TYPES, PoolType
from moorage.policies.storage.demand import Want
from moorage.policies.storage.shortage import shortage

Strategy = Literal["binpack", "spread"]

MOST_STEPS_BACK = 2000
"""A search that needs more finds no room. It takes over a dozen unallocated claims and a tight fit."""


class Pool(NamedTuple):
    type: PoolType
    name: str
    size: int
    free: int
    """Below zero if it is overfilled. A device or mount point has all of its size free, or none."""
    media: str = ""

    def suits(self, want: Want) -> bool:
        return (self.type, self.media) == (want.type, want.media) and want.pool in ("", self.name)

    def after(self, want: Want) -> "Pool":
        return self._replace(free=0 if self.type in WHOLE_TYPES else self.free - want.size)


@lru_cache(maxsize=8192)
def place(
    pools: tuple[Pool, ...], own: tuple[Want, ...], others: tuple[Want, ...], strategy: Strategy
) -> tuple[Pool, ...] | Rejection:
    """The pool of each own want, as it is once everything has been placed."""
    wants = (*own, *others)
    chosen: dict[int, Pool] = {}
    for family in dict.fromkeys((want.type, want.media) for want in own):
        members = {at: want for at, want in enumerate(wants) if (want.type, want.media) == family}
        usable = {pool.name: pool for pool in pools if (pool.type, pool.media) == family}
        names = _assign(usable, members, strategy)
        mine = [at for at in members if at < len(own)]
        if names is None or any(at not in names or usable[names[at]].free < 0 for at in mine):
            free = {pool.name: pool.free for pool in pools if (pool.type, pool.media) == family}
            coming = [want for at, want in members.items() if at >= len(own)]
            return shortage([own[at] for at in mine], coming, free)
        chosen |= {at: usable[names[at]] for at in mine}
    return tuple(chosen[at] for at in range(len(own)))


def _assign(pools: dict[str, Pool], wants: dict[int, Want], strategy: Strategy) -> dict[int, str] | None:
    """Takes the space out of `pools`. A want that names its pool goes there even if it overfills it."""
    names = {at: want.pool for at, want in wants.items() if want.pool in pools}
    for at, name in names.items():
        pools[name] = pools[name].after(wants[at])
    loose = [at for at, want in wants.items() if not want.pool]
    if not loose:
        return names
    is_whole = wants[loose[0]].type in WHOLE_TYPES
    loose.sort(key=lambda at: wants[at].size, reverse=not is_whole)
    sizes, free = [wants[at].size for at in loose], [pool.free for pool in pools.values()]
    found = _match(sizes, free) if is_whole else _pack(sizes, free, strategy)
    if found is None:
        return None
    listed = list(pools)
    for at, index in zip(loose, found, strict=True):
        name = names[at] = listed[index]
        pools[name] = pools[name].after(wants[at])
    return names


def _match(rising: Sequence[int], free: Sequence[int]) -> list[int] | None:
    """Each takes the smallest unit left that is large enough, which finds a way if there is one."""
    units = iter(sorted(range(len(free)), key=free.__getitem__))
    found = [next((unit for unit in units if free[unit] >= size), -1) for size in rising]
    return None if -1 in found else found


def _pack(falling: Sequence[int], free: list[int], strategy: Strategy) -> list[int] | None:
    """Each takes the group that the strategy prefers, unless that leaves no room for the rest."""

    def options(depth: int) -> Iterator[int]:
        if sum(falling[depth:]) > sum(space for space in free if space >= falling[-1]):
            return iter(())
        # Of groups with equal space, only the first is worth trying.
        first = {space: group for group, space in reversed(list(enumerate(free))) if space >= falling[depth]}
        return iter([first[space] for space in sorted(first, reverse=strategy == "spread")])

    found: list[int] = []
    untried, steps_back = [options(0)], 0
    while steps_back <= MOST_STEPS_BACK:
        group = next(untried[-1], None)
        if group is not None:
            free[group] -= falling[len(found)]
            found.append(group)
            if len(found) == len(falling):
                return found
            untried.append(options(len(found)))
        elif found:
            untried.pop()
            group = found.pop()
            free[group] += falling[len(found)]
            steps_back += 1
        else:
            break
    return None
