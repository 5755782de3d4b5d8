"""What the workers share: a replica, an engine, the features' routes and the summary."""

import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from prometheus_client import Gauge

from moorage.cluster.state import Cluster
from moorage.errors import UserError
from moorage.framework.clocks import service_engine
from moorage.framework.config import Config
from moorage.framework.engine import Engine
from moorage.framework.feature import FeatureSet
from moorage.framework.holds import open_holds
from moorage.framework.summaries import Summaries
from moorage.protocol import SUMMARY
from moorage.service.door import Handler, guarded
from moorage.service.secret import VARIABLE, is_loopback
from moorage.service.server import (
    Address,
    Listener,
    Task,
    metrics,
    run_listeners,
)
from moorage.store.client import Store
from moorage.store.replica import Replica
from moorage.store.transaction import Transactions


@dataclass(frozen=True)
class Worker:
    name: str
    features: FeatureSet
    transactions: Transactions
    engine: Engine


@asynccontextmanager
async def open_worker(
    name: str,
    features: FeatureSet,
    redis_url: str,
    config: Config,
    pace: float = 0,
    needs_pods: Callable[[Cluster], bool] | None = None,
) -> AsyncIterator[Worker]:
    async with Store(redis_url) as store:
        replica = Replica(store, features.kinds, config.max_state_age, pace, needs_pods)
        yield Worker(name, features, Transactions(replica, config.on_failure), service_engine(config))


async def run_worker(
    address: Address,
    worker: Worker,
    routes: dict[str, Handler],
    tasks: Iterable[Task] = (),
    on_poll: Callable[[], None] = lambda: None,
) -> None:
    """Serve these routes, and those that the features have for this worker.

    `on_poll` is called whenever a gateway gets the summary.
    """
    replica = worker.transactions.replica
    for feature in worker.features.all:
        if build := feature.routes.get(worker.name):
            routes = routes | dict(build(worker.transactions, worker.engine))
        if loop := feature.loops.get(worker.name):
            tasks = [*tasks, partial(loop, worker.transactions, worker.engine)]
    if not address.secret.values and not is_loopback(address.host):
        raise UserError(
            f"whoever reaches a worker on {address.host} could take holds: "
            f"give it and the gateway the same {VARIABLE} or --secret-file"
        )

    def age() -> float:
        source = replica.cluster.source
        return time.time() - source.current_at if source else float("nan")

    Gauge("moorage_state_age_seconds", "Time since every watch was last known to be alive.").set_function(age)
    Gauge("moorage_state_sequence", "The last stream entry applied.").set_function(lambda: replica.seq)
    Gauge("moorage_holds", "Open holds.").set_function(lambda: len(open_holds(replica.cluster)))
    guard = address.secret.check
    summaries = Summaries(replica, partial(worker.features.summarize, worker.engine.policies), on_poll)
    probes = {"/metrics": metrics(), SUMMARY: guarded(guard, summaries.handle)}
    listener = Listener(address.port, routes, guard, probes=probes)
    await run_listeners(address, [listener], replica.outage, [replica.follow, *tasks])
