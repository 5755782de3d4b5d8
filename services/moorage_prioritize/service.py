"""The prioritize worker."""

from functools import partial

from moorage.config import Config
from moorage.framework.preparing import keep_prepared
from moorage.framework.scores import Scores
from moorage.framework.worker import run_worker, verb
from moorage.protocol import (
    PRIORITIZE,
    RANK,
    PrioritizeAnswer,
    PrioritizeRequest,
    RankAnswer,
)
from moorage.service.engines import service_engine
from moorage.service.server import Address
from moorage.store.client import Store
from moorage.store.replica import Replica


async def serve(address: Address, redis_url: str, config: Config) -> None:
    async with Store(redis_url) as store:
        replica, engine = Replica(store, config.max_state_age, pace=0.02), service_engine(config)

        def scores(request: PrioritizeRequest) -> Scores:
            case = engine.case(request.pod, replica.cluster)
            return case.scores(case.node_list(request.nodes))

        async def prioritize(request: PrioritizeRequest) -> PrioritizeAnswer:
            return PrioritizeAnswer(scores(request).by_name)

        async def rank(request: PrioritizeRequest) -> RankAnswer:
            return RankAnswer(scores(request).rounded())

        routes = {
            PRIORITIZE: verb(replica, PrioritizeRequest, prioritize),
            RANK: verb(replica, PrioritizeRequest, rank),
        }
        await run_worker(address, replica, engine.policies, routes, [partial(keep_prepared, replica, engine)])
