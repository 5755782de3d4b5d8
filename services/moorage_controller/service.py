"""The controller."""

import asyncio
from pathlib import Path
from typing import NoReturn

import structlog

from moorage.features.registry import FEATURES, KINDS, RESOURCES
from moorage.framework.clocks import service_engine
from moorage.framework.config import Config
from moorage.framework.controller.reconciler import Reconciler
from moorage.framework.controller.writer import Writer
from moorage.kube.api import Api, ApiError
from moorage.kube.connect import find_kubeconfig
from moorage.service.server import Address, run_service
from moorage.store.client import Store
from moorage.store.leadership import Leadership, Term
from moorage.store.replica import Replica
from moorage_controller.resuming import Resuming
from moorage_controller.waking import Waking

log = structlog.get_logger()

RECONCILERS: tuple[type[Reconciler], ...] = (
    Waking,
    Resuming,
    *(each for feature in FEATURES.all for each in feature.reconcilers),
)
PROBE_SECONDS = 3


class Controller:
    def __init__(self, api: Api, store: Store, config: Config) -> None:
        self.replica = Replica(store, KINDS, config.max_state_age, pace=0.05)
        self._api = api
        self._engine = service_engine(config)
        self._leadership = Leadership(store, "controller")
        self._api_problem = "starting"

    def problem(self) -> str:
        return self._leadership.problem or self._api_problem or self.replica.outage()

    async def run(self) -> None:
        await self._leadership.run(self._lead)

    async def probe_api(self) -> NoReturn:
        """A controller can go hours without a write, and should not find out only then."""
        while True:
            try:
                async with asyncio.timeout(PROBE_SECONDS):
                    await self._api.get("/api")
                problem = ""
            except (ApiError, TimeoutError) as error:
                problem = str(error) or "the API server is unreachable: timed out"
            if problem and problem != self._api_problem:
                log.warning(problem)
            self._api_problem = problem
            await asyncio.sleep(PROBE_SECONDS)

    async def _lead(self, term: Term) -> None:
        async with asyncio.TaskGroup() as tasks:
            for reconciler in RECONCILERS:
                # A writer each, so that a thousand deletion costs never delay a wake.
                tasks.create_task(
                    reconciler(self.replica, self._engine, Writer(self._api, term, RESOURCES)).run()
                )


async def serve(address: Address, redis_url: str, kubeconfig: Path | None, config: Config) -> None:
    async with Api(find_kubeconfig(kubeconfig)) as api, Store(redis_url) as store:
        controller = Controller(api, store, config)
        tasks = [controller.replica.follow, controller.probe_api, controller.run]
        await run_service(address, problem=controller.problem, tasks=tasks)
