"""The controller."""

import asyncio
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import NoReturn

import structlog
from prometheus_client import REGISTRY

from moorage.features.registry import FEATURES, KINDS, RESOURCES
from moorage.framework.clocks import service_engine
from moorage.framework.config import Config
from moorage.framework.controller.enforcement import Enforcement
from moorage.framework.controller.reconciler import Reconciler
from moorage.framework.controller.writer import Writer
from moorage.framework.gates.pods import GATED
from moorage.framework.gates.state import WebhookState
from moorage.framework.watching.direct import DirectWatch
from moorage.kube.api import Api, ApiError
from moorage.kube.connect import find_kubeconfig
from moorage.service.server import Address, Task, run_service
from moorage.store.client import Store
from moorage.store.leadership import Leadership, Term
from moorage.store.replica import Replica
from moorage_controller.gates.deadline import Deadline
from moorage_controller.gates.pinning import GroupPinning
from moorage_controller.gates.registrar import Registrar, registration_resource
from moorage_controller.gates.view import GateView
from moorage_controller.resuming import Resuming
from moorage_controller.waking import Waking

log = structlog.get_logger()

RECONCILERS: tuple[type[Reconciler], ...] = (
    Waking,
    Resuming,
    *(each for feature in FEATURES.all for each in feature.reconcilers),
)
PROBE_TIMEOUT_SECONDS = 3
PROBE_SECONDS = 10
NO_WEBHOOK = (
    "no webhook is registered: set gates.enabled in the chart, or pass --register-webhook to `moorage up`"
)


class Controller:
    def __init__(
        self, api: Api, store: Store, config: Config, registration: str | None, left_out: Collection[str]
    ) -> None:
        self._unserved = FEATURES.unserved_policies(left_out)
        self.replica = Replica(store, KINDS, config.max_state_age, pace=0.05)
        self._api = api
        self._engine = service_engine(config)
        self._leadership = Leadership(store, "controller")
        self._api_problem = "starting"
        registered = [registration_resource(registration)] if registration else []
        watch = DirectWatch(
            api, [*FEATURES.gate_resources, *registered], urgent=GATED, may_rest=not registration
        )
        self.gates = GateView(watch)
        self._deadline = Deadline(self.gates, Writer(api, None, RESOURCES), config, self.replica.outage)
        self._webhook = WebhookState("" if registration else NO_WEBHOOK)
        self._registrar = Registrar(registration, api, watch, config, self._webhook) if registration else None

    def problem(self) -> str:
        problem = self._leadership.problem or self._api_problem or self.replica.outage()
        if self._registrar and not self._registrar.has_worked:
            return problem or self._webhook.problem or "registering the webhook"
        return problem

    def tasks(self) -> list[Task]:
        gates: list[Task] = [self.gates.watch.run, self._deadline.run]
        gates += [self._registrar.run] if self._registrar else []
        return [self.replica.follow, self.probe_api, partial(self._leadership.run, self._lead), *gates]

    async def probe_api(self) -> NoReturn:
        """A controller can go hours without a write, and should not find out only then."""
        while True:
            try:
                async with asyncio.timeout(PROBE_TIMEOUT_SECONDS):
                    await self._api.get("/api")
                problem = ""
            except (ApiError, TimeoutError) as error:
                problem = str(error) or "the API server is unreachable: timed out"
            if problem and problem != self._api_problem:
                log.warning(problem)
            self._api_problem = problem
            await asyncio.sleep(PROBE_TIMEOUT_SECONDS if problem else PROBE_SECONDS)

    async def _lead(self, term: Term) -> None:
        reconcilers: list[Callable[..., Reconciler]] = [*RECONCILERS, partial(GroupPinning, view=self.gates)]
        enforcement = Enforcement(FEATURES.catalog, self._engine.config, self._unserved)
        async with asyncio.TaskGroup() as tasks:
            for new in reconcilers:
                # A writer each, so that a thousand deletion costs never delay a wake.
                writer = Writer(self._api, term, RESOURCES)
                tasks.create_task(new(self.replica, self._engine, writer, self._webhook, enforcement).run())


async def serve(
    address: Address,
    redis_url: str,
    kubeconfig: Path | None,
    config: Config,
    registration: str | None,
    left_out: Collection[str],
) -> None:
    async with Api(find_kubeconfig(kubeconfig)) as api, Store(redis_url) as store:
        controller = Controller(api, store, config, registration, left_out)
        REGISTRY.register(controller.gates)
        await run_service(address, problem=controller.problem, tasks=controller.tasks())
