"""The prioritize worker."""

from functools import partial

from moorage.features.registry import FEATURES
from moorage.framework.config import Config
from moorage.framework.preparing import keep_prepared
from moorage.framework.scores import Scores
from moorage.framework.verbs import verb
from moorage.framework.worker import open_worker, run_worker
from moorage.protocol import (
    PRIORITIZE,
    RANK,
    PrioritizeAnswer,
    PrioritizeRequest,
    RankAnswer,
)
from moorage.service.server import Address


async def serve(address: Address, redis_url: str, config: Config) -> None:
    async with open_worker("prioritize", FEATURES, redis_url, config, pace=0.1) as worker:
        replica, engine = worker.transactions.replica, worker.engine

        def scores(request: PrioritizeRequest) -> Scores:
            replica.hurry(0.02)
            attempt = engine.attempt(request.pod, replica.cluster)
            return attempt.scores(attempt.node_list(request.nodes))

        async def prioritize(request: PrioritizeRequest) -> PrioritizeAnswer:
            return PrioritizeAnswer(scores(request).by_name)

        async def rank(request: PrioritizeRequest) -> RankAnswer:
            return RankAnswer(scores(request).rounded())

        routes = {
            PRIORITIZE: verb(replica, PrioritizeRequest, prioritize),
            RANK: verb(replica, PrioritizeRequest, rank),
        }
        await run_worker(address, worker, routes, [partial(keep_prepared, replica, engine)])
