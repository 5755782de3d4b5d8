"""The queue-policy worker."""

from moorage import protocol
from moorage.config import Config
from moorage.features.queues.cycle_verbs import Cycles
from moorage.features.queues.job_verbs import Jobs
from moorage.features.queues.victim_verbs import Evictions
from moorage.framework.worker import run_worker, verb
from moorage.protocol import CycleRequest, JobRequest, QueueRequest, VictimsRequest
from moorage.service.server import Address
from moorage.store.client import Store
from moorage.store.replica import Replica
from moorage.store.transaction import Transactions


async def serve(address: Address, redis_url: str, config: Config) -> None:
    async with Store(redis_url) as store:
        replica = Replica(store, config.max_state_age)
        transactions = Transactions(replica, config.on_failure)
        jobs = Jobs(transactions, config)
        routes = {
            protocol.ADMIT: verb(replica, JobRequest, jobs.admit),
            protocol.ENQUEUED: verb(replica, JobRequest, jobs.enqueued),
            protocol.READY: verb(replica, JobRequest, jobs.ready),
            protocol.OVERUSED: verb(replica, QueueRequest, jobs.overused),
            protocol.VICTIMS: verb(replica, VictimsRequest, Evictions(transactions).victims),
            protocol.CYCLE_ENDED: verb(replica, CycleRequest, Cycles(transactions).ended),
        }
        await run_worker(address, replica, config.policies(), routes)
