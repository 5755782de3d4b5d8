"""The prioritize worker."""

from moorage.config import Config
from moorage.engine.engine import Engine
from moorage.protocol import PRIORITIZE, PrioritizeAnswer, PrioritizeRequest, decode_names
from moorage.service.server import Address
from moorage.service.worker import run_worker, verb
from moorage.state.replica import Replica
from moorage.state.store import Store


async def serve(address: Address, redis_url: str, config: Config) -> None:
    async with Store(redis_url) as store:
        replica, engine = Replica(store, config.max_state_age), Engine(config)

        async def prioritize(request: PrioritizeRequest) -> PrioritizeAnswer:
            case = engine.case(request.pod, replica.cluster)
            return PrioritizeAnswer(case.scores(set(decode_names(request.nodes))) if case.scored else {})

        await run_worker(address, replica, {PRIORITIZE: verb(replica, PrioritizeRequest, prioritize)})
