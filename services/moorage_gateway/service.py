"""The gateway."""

from collections.abc import Mapping, Sequence

import aiohttp
from aiohttp import web

from moorage.config import Config
from moorage.service.certificate import Certificate
from moorage.service.server import Address, run_service
from moorage_gateway.bodies import Bodies
from moorage_gateway.kube_scheduler.routes import KubeScheduler
from moorage_gateway.open_local import OpenLocal
from moorage_gateway.pool import Pool
from moorage_gateway.volcano.placement import Placement
from moorage_gateway.volcano.votes import Votes
from moorage_gateway.workers import Workers

SLACK_SECONDS = 1.5
"""What a worker gets, beyond its wait for holds, before the next replica is tried."""
NEUTRAL_ANSWERS = {"/prioritize": b'{"nodeScore":{}}', "/onSessionOpen": b"", "/onSessionClose": b""}
"""A refusal of `prioritize` can crash Volcano, and one of `onSessionOpen` lets pods bind unchecked."""


def _require_client_certificate(request: web.Request) -> None:
    if not request.get_extra_info("peercert"):  # The handshake has verified any that was shown.
        raise web.HTTPForbidden(text="this gateway requires a client certificate\n")


async def serve(
    address: Address, worker_urls: Mapping[str, Sequence[str]], config: Config, tls: Certificate | None = None
) -> None:
    """`worker_urls` is by kind of worker."""
    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector, headers=address.secret.headers()) as session:
        pools = {
            kind: Pool(
                kind, urls, session, SLACK_SECONDS + (config.holds.max_wait if kind == "filter" else 0)
            )
            for kind, urls in worker_urls.items()
        }
        workers = Workers(pools["filter"], pools["prioritize"], config.exempt_namespaces)
        open_local = OpenLocal(pools["filter"])
        with Bodies() as bodies:
            await run_service(
                address,
                problem=lambda: "\n".join(filter(None, (pool.problem() for pool in pools.values()))),
                routes={
                    **KubeScheduler(workers, bodies).routes(),
                    **Placement(workers, bodies).routes(),
                    **Votes(pools["queue-policy"], bodies, config.exempt_namespaces).routes(),
                    **open_local.routes(),
                },
                tasks=[*(pool.watch for pool in pools.values()), *([tls.follow] if tls else [])],
                more_metrics=open_local.metrics,
                tls=tls.context if tls else None,
                guard=_require_client_certificate if tls and tls.client_authority else None,
                neutral_answers=NEUTRAL_ANSWERS,
            )
