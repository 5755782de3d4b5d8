"""Places volumes in the pools of CSI drivers, which choose a disk or a volume group without asking Moorage.

The outcome can depend on the order in which the driver makes the volumes, or on disks that it does not
show. A pod's own volumes then need only one way to fit, because waiting would reveal nothing more. Beside
other pods' volumes they must fit in every case, because the doubt ends once those are made and published.
"""

from collections.abc import Mapping, Sequence

from moorage.cluster.rejection import Rejection
from moorage.features.storage.demand import VolumeRequest
from moorage.features.storage.packing import Item, fits_in_any_order, pack
from moorage.features.storage.pool import Pool
from moorage.features.storage.shortage import shortage, shortage_of_disks


def place_in_csi_pools(
    pools: Sequence[Pool], own: Sequence[VolumeRequest], others: Sequence[VolumeRequest]
) -> list[Pool] | Rejection:
    """The pool of each own request, as it is once everything has been placed."""
    by_name = {pool.name: pool for pool in pools}
    needed = [request for request in own if not request.overlap]
    overlapping = [request for request in own if request.overlap]
    rivals = _rivals(needed, [request for request in others if request.candidates])
    free = {pool.name: pool.free for pool in pools}
    for request in (*others, *overlapping):
        if _takes_from(request, by_name):
            free[request.pool] -= request.size
    items = [Item(request.size, request.candidates or (request.pool,)) for request in (*needed, *rivals)]
    chosen = pack(items, free)
    if chosen is None or (rivals and not fits_in_any_order(items, free)):
        return _shortage(own, others, pools, free)
    for item, name in zip(items, chosen, strict=True):
        free[name] -= item.size
    for name in sorted(set(chosen)):
        sizes = [each.size for each in own if each.pool == name and each.size and _takes_from(each, by_name)]
        if rejection := _check_disks(by_name[name], sizes, free[name]):
            return rejection
    picked = iter(chosen)
    own_pools = [request.pool if request.overlap else next(picked) for request in own]
    return [by_name[name].with_free(free[name]) for name in own_pools]


def _shortage(
    own: Sequence[VolumeRequest],
    others: Sequence[VolumeRequest],
    pools: Sequence[Pool],
    left: Mapping[str, int],
) -> Rejection:
    """Name one pool that is too small, if there is one. Otherwise name all that the pod could use."""
    for name in dict.fromkeys(
        request.pool for request in own if request.pool in left and not request.overlap
    ):
        inside = [request for request in own if request.pool == name]
        if sum(request.size for request in inside if not request.overlap) > left[name]:
            own = inside
            break
    names = {name for request in own for name in request.candidates or (request.pool,)}
    competing = [each for each in others if names.intersection(each.candidates or (each.pool,))]
    return shortage(own, competing, {pool.name: pool.free for pool in pools if pool.name in names})


def _takes_from(request: VolumeRequest, pools: Mapping[str, Pool]) -> bool:
    """A volume that is too large for an overlapping pool is made elsewhere."""
    pool = pools.get(request.pool)
    return pool is not None and (not request.overlap or request.size <= pool.free)


def _rivals(own: Sequence[VolumeRequest], undecided: Sequence[VolumeRequest]) -> list[VolumeRequest]:
    """Other pods' volumes that have a choice of pools, and that this pod could displace even indirectly."""
    names = {name for request in own for name in request.candidates or (request.pool,)}
    while True:
        rivals = [request for request in undecided if names.intersection(request.candidates)]
        reached = names.union(*(request.candidates for request in rivals))
        if reached == names:
            return rivals
        names = reached


def _check_disks(pool: Pool, sizes: Sequence[int], left: int) -> Rejection | None:
    """The sum fits, and `left` remains. But a volume cannot span disks, and only the emptiest is known."""
    if pool.disks is None or not sizes:
        return None
    emptiest, total = pool.disks
    promised = total - left - sum(sizes)
    if promised:
        fits = sum(sizes) + promised <= emptiest
    else:
        room = {"emptiest": emptiest, "others": total - emptiest}
        fits = pack([Item(size, tuple(room)) for size in sizes], room) is not None
    return None if fits else shortage_of_disks(sizes, emptiest, total, promised)
