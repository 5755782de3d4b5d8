"""How well a placement suits the strategy, from 0 to 1."""

from collections.abc import Sequence
from statistics import fmean

from moorage.model.storage.report import WHOLE_TYPES, PoolType
from moorage.policies.storage.demand import Want
from moorage.policies.storage.placement import Pool, Strategy


def suitability(
    wants: Sequence[Want], chosen: Sequence[Pool], pools: Sequence[Pool], strategy: Strategy
) -> float:
    """The mean over the types of volume that the pod uses. `pools` are as they were before."""

    def by_strategy(fullness: float) -> float:
        return fullness if strategy == "binpack" else 1 - fullness

    def of_type(pool_type: PoolType) -> float:
        pairs = [(want, pool) for want, pool in zip(wants, chosen, strict=True) if want.type == pool_type]
        if pool_type not in WHOLE_TYPES:
            touched = {pool for _, pool in pairs}
            return by_strategy(fmean([1 - pool.free / max(pool.size, 1) for pool in touched]))
        # Whatever a claim leaves of its unit is wasted, under either strategy.
        snugness = fmean([want.size / pool.size for want, pool in pairs])
        free_units = sum(pool.type == pool_type and pool.free > 0 for pool in pools)
        return (snugness + by_strategy(len(pairs) / free_units)) / 2

    return fmean([of_type(each) for each in {want.type for want in wants}]) if wants else 0
