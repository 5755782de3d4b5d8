"""The loop that each of the controller's reconcilers runs in."""

import asyncio
import time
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
from moorage.store.replica import Replica

IDLE_SECONDS = 0.5


@dataclass
class Reconciler(ABC):
    """Each pass compares the whole replica with what is wanted, so a failed write needs no queue."""

    pause: ClassVar[float]
    """The least time between passes."""

    replica: Replica
    engine: Engine
    writer: Writer
    webhook: WebhookState = field(default_factory=WebhookState)
    enforcement: Enforcement = field(default_factory=lambda: Enforcement(Catalog(), Config()))

    @abstractmethod
    async def act(self, cluster: Cluster) -> None: ...

    async def run(self) -> NoReturn:
        while True:
            seen, started = self.replica.seq, time.process_time()
            if not self.replica.outage():
                await self.act(self.replica.cluster)
            # In a large cluster, rest for as long as the pass took.
            await asyncio.sleep(max(self.pause, time.process_time() - started))
            if self.replica.seq == seen:
                await self.replica.changed(IDLE_SECONDS)
