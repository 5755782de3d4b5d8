"""The queue-policy worker. All its verbs come from the features."""

from moorage.cluster.state import Cluster
from moorage.features.registry import FEATURES
from moorage.framework.config import Config
from moorage.framework.worker import open_worker, run_worker
from moorage.service.server import Address

NAME = "queue-policy"
_KINDS = [
    kind
    for feature in FEATURES.all
    if NAME in feature.routes or NAME in feature.loops
    for kind in (*(each.records for each in feature.resources), *feature.grants)
]


def _has_work(cluster: Cluster) -> bool:
    """Whether the cluster has any object of the features that this worker serves."""
    return any(map(cluster.all, _KINDS))


async def serve(address: Address, redis_url: str, config: Config) -> None:
    async with open_worker(NAME, FEATURES, redis_url, config, needs_pods=_has_work) as worker:
        await run_worker(address, worker, {})
