"""The loop that each of the controller's reconcilers runs in."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, NoReturn

from moorage.cluster.state import Cluster
from moorage.framework.catalog import Catalog
from moorage.framework.config import Config
from moorage.framework.controller.enforcement import Enforcement
from moorage.framework.controller.writer import Writer
from moorage.framework.engine import Engine
from moorage.framework.gates.state import WebhookState
from moorage.store.pacing import REST_FACTOR, repeat
from moorage.store.replica import Replica


@dataclass
class Reconciler(ABC):
    """Each pass compares the whole replica with what is wanted, so a failed write needs no queue."""

    pause: ClassVar[float]
    """The least time between passes."""
    rest_factor: ClassVar[float] = REST_FACTOR
    """Lower it if a pass's time goes into work that someone waits for, and not into looking for work."""

    replica: Replica
    engine: Engine
    writer: Writer
    webhook: WebhookState = field(default_factory=WebhookState)
    enforcement: Enforcement = field(default_factory=lambda: Enforcement(Catalog(), Config()))

    @abstractmethod
    async def act(self, cluster: Cluster) -> None: ...

    async def run(self) -> NoReturn:
        await repeat(self.replica, self._pass, self.pause, self.rest_factor)

    async def _pass(self) -> None:
        if not self.replica.outage():
            await self.act(self.replica.cluster)
