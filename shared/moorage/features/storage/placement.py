"""The one placement that serves filter, score and allocation.

For open-local, where Moorage chooses the pools, it finds room for a pod's volumes together with all
others that are on their way to the node. It searches, because no greedy rule keeps its promise: one can
fail on a part of what it placed whole.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from moorage.cluster.rejection import Rejection
from moorage.features.storage.csi_placement import place_in_csi_pools
from moorage.features.storage.demand import VolumeRequest
from moorage.features.storage.pool import Pool, left_after
from moorage.features.storage.records import WHOLE_TYPES, PoolType
from moorage.features.storage.shortage import shortage

Strategy = Literal["binpack", "spread"]

MAX_BACKTRACKS = 2000
"""A search that needs more finds no room. It takes over a dozen unallocated claims and a tight fit."""


class _Family(NamedTuple):
    """Requests of one type and media, which compete for the same pools. Numbers are places in `requests`."""

    type: PoolType
    media: str
    requests: tuple[VolumeRequest, ...]
    own: tuple[int, ...]
    """The first requests are the pod's own, and these are their places among all of its requests."""
    named: tuple[int, ...]
    unassigned: tuple[int, ...]
    """The requests that have no pool yet, in the order in which they are placed."""
    sizes: tuple[int, ...]
    """The sizes of those requests."""


@lru_cache(maxsize=8192)
def place(
    pools: tuple[Pool, ...],
    own: tuple[VolumeRequest, ...],
    others: tuple[VolumeRequest, ...],
    strategy: Strategy,
) -> tuple[Pool, ...] | Rejection:
    """The pool of each own request, as it is once everything has been placed."""
    chosen: dict[int, Pool] = {}
    for family in _families(own, others):
        usable = [pool for pool in pools if pool.type == family.type and pool.media == family.media]
        mine = len(family.own)
        if family.type == "CSI":
            found = place_in_csi_pools(usable, family.requests[:mine], family.requests[mine:])
            if isinstance(found, Rejection):
                return found
            chosen.update(zip(family.own, found, strict=True))
            continue
        free = [pool.free for pool in usable]
        assigned = _assign(family, usable, free, strategy)
        for number, at in enumerate(family.own):
            index = assigned.get(number)
            if index is None or free[index] < 0:
                return shortage(
                    family.requests[:mine], family.requests[mine:], {pool.name: pool.free for pool in usable}
                )
            chosen[at] = usable[index].with_free(free[index])
    return tuple([chosen[at] for at in range(len(own))])


@lru_cache(maxsize=1024)
def _families(own: tuple[VolumeRequest, ...], others: tuple[VolumeRequest, ...]) -> list[_Family]:
    """The part of the work that is the same on every node."""
    families = []
    for pool_type, media in dict.fromkeys((request.type, request.media) for request in own):
        mine = tuple(
            at for at, request in enumerate(own) if (request.type, request.media) == (pool_type, media)
        )
        requests = tuple(
            request for request in (*own, *others) if (request.type, request.media) == (pool_type, media)
        )
        named = tuple(at for at, request in enumerate(requests) if request.pool)
        order = 1 if pool_type in WHOLE_TYPES else -1
        unassigned = tuple(
            at
            for _, at in sorted(
                (order * request.size, at) for at, request in enumerate(requests) if not request.pool
            )
        )
        families.append(
            _Family(
                pool_type,
                media,
                requests,
                mine,
                named,
                unassigned,
                tuple(requests[at].size for at in unassigned),
            )
        )
    return families


def _assign(family: _Family, pools: Sequence[Pool], free: list[int], strategy: Strategy) -> dict[int, int]:
    """Takes the space out of `free`. A request that names its pool goes there even if it overfills it."""
    assigned = {}
    for at in family.named:
        for index, pool in enumerate(pools):
            if pool.name == family.requests[at].pool:
                assigned[at], free[index] = index, left_after(free[index], family.requests[at])
    if family.unassigned:
        is_whole = family.type in WHOLE_TYPES
        found = _match(family.sizes, free) if is_whole else _pack(family.sizes, free.copy(), strategy)
        if found is None:
            return assigned if _is_overbooked(family, assigned, free, strategy) else {}
        for at, index in zip(family.unassigned, found, strict=True):
            assigned[at], free[index] = index, left_after(free[index], family.requests[at])
    return assigned


def _is_overbooked(family: _Family, named: dict[int, int], free: list[int], strategy: Strategy) -> bool:
    """Whether the pod names all its pools, and the unassigned claims would not fit without it either."""
    own = range(len(family.own))
    if any(at not in named for at in own):
        return False
    without = free.copy()
    for at in own:
        without[named[at]] += family.requests[at].size
    return _pack(family.sizes, without, strategy) is None


def _match(rising: Sequence[int], free: Sequence[int]) -> list[int] | None:
    """Each takes the smallest unit left that is large enough, which finds a way if there is one."""
    units = iter(sorted(range(len(free)), key=free.__getitem__))
    found = [next((unit for unit in units if free[unit] >= size), -1) for size in rising]
    return None if -1 in found else found


def _pack(falling: Sequence[int], free: list[int], strategy: Strategy) -> list[int] | None:
    """Each takes the group that the strategy prefers, unless that leaves no room for the rest."""

    def options(depth: int) -> Iterator[int]:
        # Of groups with equal space, only the first is worth trying.
        spaces = sorted({space for space in free if space >= falling[depth]}, reverse=strategy == "spread")
        for space in spaces:
            yield free.index(space)
            if sum(falling[depth:]) > sum(each for each in free if each >= falling[-1]):
                return

    found: list[int] = []
    untried, steps_back = [options(0)], 0
    while steps_back <= MAX_BACKTRACKS:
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
