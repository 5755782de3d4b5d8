"""How well a placement suits the strategy, from 0 to 1."""

from collections.abc import Sequence

from moorage.features.storage.demand import VolumeRequest
from moorage.features.storage.placement import Strategy
from moorage.features.storage.pool import Pool
from moorage.features.storage.records import WHOLE_TYPES, PoolType


def suitability(
    requests: Sequence[VolumeRequest], chosen: Sequence[Pool], pools: Sequence[Pool], strategy: Strategy
) -> float:
    """The mean over the types of volume that the pod uses. `pools` are as they were before."""
    taken: dict[PoolType, dict[Pool, int]] = {}
    for request, pool in zip(requests, chosen, strict=True):
        taken.setdefault(request.type, {})[pool] = request.size
    total = 0.0
    for pool_type, sizes in taken.items():
        if pool_type in WHOLE_TYPES:
            free_units = sum([pool.type == pool_type and pool.free > 0 for pool in pools])
            # Whatever a claim leaves of its unit is wasted, under either strategy.
            snugness = sum([size / pool.size for pool, size in sizes.items()]) / len(sizes)
            total += (snugness + _rated(len(sizes) / free_units, strategy)) / 2
        else:
            total += _rated(1 - sum([pool.free / (pool.size or 1) for pool in sizes]) / len(sizes), strategy)
    return total / len(taken) if taken else 0


def _rated(fullness: float, strategy: Strategy) -> float:
    return fullness if strategy == "binpack" else 1 - fullness
