"""The gateway."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

import aiohttp

from moorage.protocol import SUMMARY
from moorage.service.door import Handler, guarded
from moorage.service.server import Address, Listener, Task, metrics, run_listeners
from moorage.service.settings import Settings
from moorage_gateway.access import Access
from moorage_gateway.bodies import Bodies
from moorage_gateway.fallback import Fallback
from moorage_gateway.kube_scheduler.relay import Relay
from moorage_gateway.kube_scheduler.routes import KubeScheduler
from moorage_gateway.open_local import OpenLocalRoutes
from moorage_gateway.passing import Passing
from moorage_gateway.replicas import WorkerReplicas
from moorage_gateway.summaries import Summaries
from moorage_gateway.upstream import Upstream
from moorage_gateway.volcano.placement import PlacementRoutes
from moorage_gateway.volcano.votes import Votes
from moorage_gateway.workers import Workers

SLACK_SECONDS = 1.5
"""What a worker gets, beyond its wait for holds, before the next replica is tried."""
NEUTRAL_ANSWERS = {"/prioritize": b'{"nodeScore":{}}', "/onSessionOpen": b"", "/onSessionClose": b""}
"""A refusal of `prioritize` can crash Volcano, and one of `onSessionOpen` lets pods bind unchecked."""


async def serve(
    address: Address, worker_urls: Mapping[str, Sequence[str]], config: Settings, access: Access
) -> None:
    """`worker_urls` is by kind of worker. One that the installation leaves out has none."""
    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector, headers=address.secret.headers()) as session:
        pools = {
            kind: WorkerReplicas(
                kind, urls, session, SLACK_SECONDS + (config.holds.max_wait if kind == "filter" else 0)
            )
            for kind, urls in worker_urls.items()
        }
        summaries = Summaries([pools[kind] for kind in ("filter", "prioritize", "queue-policy")], session)
        fallback = Fallback(summaries, config)
        workers = Workers(pools["filter"], pools["prioritize"], fallback, Passing(summaries), config)
        open_local = OpenLocalRoutes(pools["filter"])
        with Bodies() as bodies:
            volcano = (
                PlacementRoutes(workers, bodies).routes()
                | Votes(pools["queue-policy"], bodies, fallback, config).routes()
            )
            routes = KubeScheduler(workers, bodies).routes() | volcano | open_local.routes()
            listeners = [_main_listener(address, access, routes, summaries, open_local.metrics)]
            if access.volcano_port is not None:
                guard = access.volcano_secret.check
                listeners.append(Listener(access.volcano_port, volcano, guard, error_body=_hide_status))
            if access.open_local_port is not None:
                listeners.append(Listener(access.open_local_port, open_local.routes()))
            await _run(address, access, listeners, list(pools.values()), [summaries.follow])


async def relay(address: Address, upstream: Upstream, config: Settings, access: Access) -> None:
    async with upstream.session() as session:
        pool = WorkerReplicas("upstream", [upstream.url], session, SLACK_SECONDS, role="gateway")
        summaries = Summaries([pool], session)
        routes = Relay(pool, session, Fallback(summaries, config)).routes()
        listener = _main_listener(address, access, routes, summaries)
        await _run(address, access, [listener], [pool], [summaries.follow])


def _main_listener(
    address: Address,
    access: Access,
    routes: Mapping[str, Handler],
    summaries: Summaries,
    more_metrics: Callable[[], Awaitable[bytes]] | None = None,
) -> Listener:
    return Listener(
        address.port,
        routes,
        access.check_client,
        access.tls.context if access.tls else None,
        error_body=lambda route, _: NEUTRAL_ANSWERS.get(route),
        probes={
            "/metrics": metrics(access.check_scraper, more_metrics),
            SUMMARY: guarded(access.check_reader, summaries.serve),
        },
    )


def _hide_status(route: str, cause: str) -> bytes:
    """On any status but 200, Volcano puts the URL, with its secret, into the pod's condition or its log.

    A body that is not JSON fails the call just the same, and that error does not quote the URL.
    """
    return NEUTRAL_ANSWERS.get(route, f"error: {cause}".encode())


async def _run(
    address: Address,
    access: Access,
    listeners: Sequence[Listener],
    pools: Sequence[WorkerReplicas],
    tasks: list[Task],
) -> None:
    tasks += [pool.watch for pool in pools] + ([access.tls.follow] if access.tls else [])
    await run_listeners(
        address, listeners, lambda: "\n".join(filter(None, (pool.problem() for pool in pools))), tasks
    )
