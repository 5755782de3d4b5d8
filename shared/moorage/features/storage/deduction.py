"""Takes a node's charges out of its pools.

Anyone who can create a pod or a claim can ask a node for any size without passing the filter: with
`spec.nodeName`, a selected-node annotation or an expansion. The driver refuses what does not fit, so
such a request must not be charged, or it would close the pool to everyone else.
"""

from collections.abc import Iterable, Sequence

from moorage.features.storage.charges import Charge
from moorage.features.storage.demand import VolumeRequest
from moorage.features.storage.pool import Pool, PoolKey

Pools = dict[PoolKey, Pool]


def deduct(charges: Sequence[Charge], pools: Pools) -> tuple[dict[str, Charge], tuple[VolumeRequest, ...]]:
    """Changes `pools`. Returns the charges whose pool is known, by claim UID, and the others' requests."""
    inline = [charge for charge in charges if charge.of_pod]
    made = [charge for charge in charges if not charge.of_pod and (charge.volume or charge.allocated)]
    coming = [charge for charge in charges if not (charge.of_pod or charge.volume or charge.allocated)]
    placed, unassigned = {}, []
    for charge in made:
        if charge.request.pool:
            request = charge.request
            _take(request._replace(size=request.size - charge.growth) if charge.growth else request, pools)
            placed[charge.request.claim] = charge
        else:  # The watch has yet to show its volume, which names the pool.
            coming.append(charge)
    # A pod can run without its volume, since a kubelet mounts only those that a container uses.
    _take_those_that_fit((charge.request for charge in inline if charge.volume), pools)
    # Of requests that each fit in this, but not together, any may be the one that is made. So all count.
    room = pools.copy()
    _take_those_that_fit((charge.request for charge in inline if not charge.volume), pools)
    for charge in made:
        if charge.growth and _fits(growth := charge.request._replace(size=charge.growth), room):
            _take(growth, pools)
    for charge in sorted(coming, key=lambda charge: (charge.presumed, not charge.request.pool)):
        request = charge.request._replace(pool=charge.request.pool or charge.recorded)
        # Anyone who can edit a claim can forge its record, so it never wins a pool that is not free for it.
        if _fits(request, room if charge.request.pool and not charge.presumed else pools):
            _take(request, pools)
            if not request.overlap:
                placed[request.claim] = charge._replace(request=request)
        elif not charge.request.pool:
            unassigned.append(charge.request)
    placed.pop("", None)
    return placed, tuple(
        request for request in unassigned if any(pool.holds(request) for pool in pools.values())
    )


def _fits(request: VolumeRequest, pools: Pools) -> bool:
    pool = pools.get((request.type, request.pool))
    return pool is not None and pool.holds(request)


def _take(request: VolumeRequest, pools: Pools) -> None:
    if pool := pools.get((request.type, request.pool)):
        pools[request.type, request.pool] = pool.after(request)


def _take_those_that_fit(requests: Iterable[VolumeRequest], pools: Pools) -> None:
    for request in sorted(requests, key=lambda request: -request.size):
        if _fits(request, pools):
            _take(request, pools)
