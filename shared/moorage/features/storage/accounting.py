"""Works out what is left of each pool, from what is published about it and the charges against it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from moorage.cluster.state import Cluster
from moorage.features.storage.baseline import advance
from moorage.features.storage.capacity import PoolCapacity
from moorage.features.storage.charges import Charge
from moorage.features.storage.deduction import deduct
from moorage.features.storage.demand import VolumeRequest
from moorage.features.storage.grants import BASELINES, Baseline, baseline_key
from moorage.features.storage.pool import Pool, PoolKey


class Accounts(NamedTuple):
    """`NodeStorage` explains the fields."""

    pools: tuple[Pool, ...]
    placed: dict[str, Charge]
    unassigned: tuple[VolumeRequest, ...]
    baselines: dict[PoolKey, Baseline]
    in_doubt: frozenset[PoolKey]


def account(
    node: str,
    sized: Mapping[PoolKey, Pool],
    published: Mapping[PoolKey, PoolCapacity],
    charges: Sequence[Charge],
    cluster: Cluster,
    now: float,
    lag: float,
) -> Accounts:
    """Charge volumes to pools. `sized` pools have a known size, and `published` ones a late free space."""
    pools, baselines, in_doubt = dict(sized), {}, set()
    for key, capacity in published.items():
        inside = [charge for charge in charges if charge.request.may_use(*key)]
        last = cluster.all(BASELINES).get(baseline_key(node, *key))
        baseline = baselines[key] = advance(last, node, capacity, inside, now, lag)
        pools[key] = Pool(*key, baseline.size, baseline.size)
        if baseline.in_doubt or any(_may_be_elsewhere(charge, baseline) for charge in inside):
            in_doubt.add(key)
    placed, unassigned = deduct(charges, pools)
    for key, capacity in published.items():
        disks = (capacity.emptiest_disk, capacity.free) if capacity.emptiest_disk else None
        pools[key] = pools[key]._replace(free=min(pools[key].free, capacity.free), disks=disks)
    return Accounts(tuple(pools.values()), placed, unassigned, baselines, frozenset(in_doubt))


def _may_be_elsewhere(charge: Charge, baseline: Baseline) -> bool:
    """Whether the charge lowers the pool for now, though its volume may take no space from it."""
    if charge.volume:
        return charge.uncertain and baseline.volumes[charge.volume].since > 0
    return charge.request.overlap or bool(charge.request.candidates)
