"""The queue-policy worker. All its verbs come from the features."""

from moorage.features.registry import FEATURES
from moorage.framework.config import Config
from moorage.framework.worker import open_worker, run_worker
from moorage.service.server import Address


async def serve(address: Address, redis_url: str, config: Config) -> None:
    async with open_worker("queue-policy", FEATURES, redis_url, config) as worker:
        await run_worker(address, worker, {})
