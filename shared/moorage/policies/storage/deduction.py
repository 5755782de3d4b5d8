"""Takes a node's charges out of its pools.

Anyone who can create a pod or a claim can ask a node for any size without passing the filter: with
`spec.nodeName`, a selected-node annotation or an expansion. The driver refuses what does not fit, so
such a request must not be charged, or it would close the pool to everyone else.
"""

from collections.abc import Iterable, Sequence

from moorage.model.storage.report import PoolType
from moorage.policies.storage.charges import Charge
from moorage.policies.storage.demand import Want
from moorage.policies.storage.placement import Pool

PoolKey = tuple[PoolType, str]
Pools = dict[PoolKey, Pool]


def deduct(charges: Sequence[Charge], pools: Pools) -> tuple[dict[str, Charge], tuple[Want, ...]]:
    """Changes `pools`. Returns the charges whose pool is known, by claim UID, and the others' wants."""
    inline = [charge for charge in charges if charge.of_pod]
    made = [charge for charge in charges if not charge.of_pod and (charge.volume or charge.allocated)]
    coming = [charge for charge in charges if not (charge.of_pod or charge.volume or charge.allocated)]
    placed, loose = {}, []
    for charge in made:
        if charge.want.pool:
            _take(charge.want._replace(size=charge.want.size - charge.growth), pools)
            placed[charge.want.claim] = charge
        else:  # The watch has yet to show its volume, which names the pool.
            coming.append(charge)
    # A pod can run without its volume, since a kubelet mounts only those that a container uses.
    _take_those_that_fit((charge.want for charge in inline if charge.volume), pools)
    # Of requests that each fit in this, but not together, any may be the one that is made. So all count.
    room = pools.copy()
    _take_those_that_fit((charge.want for charge in inline if not charge.volume), pools)
    for charge in made:
        if charge.growth and _fits(growth := charge.want._replace(size=charge.growth), room):
            _take(growth, pools)
    for charge in sorted(coming, key=lambda charge: (charge.presumed, not charge.want.pool)):
        want = charge.want._replace(pool=charge.want.pool or charge.recorded)
        # Anyone who can edit a claim can forge its record, so it never wins a pool that is not free for it.
        if _fits(want, room if charge.want.pool and not charge.presumed else pools):
            _take(want, pools)
            placed[want.claim] = charge._replace(want=want)
        elif not charge.want.pool:
            loose.append(charge.want)
    placed.pop("", None)
    return placed, tuple(want for want in loose if any(pool.holds(want) for pool in pools.values()))


def _fits(want: Want, pools: Pools) -> bool:
    pool = pools.get((want.type, want.pool))
    return pool is not None and pool.holds(want)


def _take(want: Want, pools: Pools) -> None:
    if pool := pools.get((want.type, want.pool)):
        pools[want.type, want.pool] = pool.after(want)


def _take_those_that_fit(wants: Iterable[Want], pools: Pools) -> None:
    for want in sorted(wants, key=lambda want: -want.size):
        if _fits(want, pools):
            _take(want, pools)
