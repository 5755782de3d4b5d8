"""The gateway."""

from collections.abc import Sequence

import aiohttp

from moorage.config import Config
from moorage.service.server import Address, run_service
from moorage_gateway.kube_scheduler.routes import KubeScheduler
from moorage_gateway.open_local import OpenLocal
from moorage_gateway.pool import Pool
from moorage_gateway.workers import Workers

SLACK_SECONDS = 1.5
"""What a worker gets, beyond its wait for holds, before the next replica is tried."""


async def serve(
    address: Address, filter_urls: Sequence[str], prioritize_urls: Sequence[str], config: Config
) -> None:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        filters = Pool("filter", filter_urls, session, config.holds.max_wait + SLACK_SECONDS)
        prioritizers = Pool("prioritize", prioritize_urls, session, SLACK_SECONDS)
        pools = (filters, prioritizers)
        workers = Workers(filters, prioritizers, config.exempt_namespaces)
        open_local = OpenLocal(filters)
        await run_service(
            address,
            problem=lambda: "\n".join(filter(None, (pool.problem() for pool in pools))),
            routes=KubeScheduler(workers).routes() | open_local.routes(),
            more_metrics=open_local.metrics,
            tasks=[pool.watch for pool in pools],
        )
