"""Takes the selected node off the claims of a stuck pod, upon which the scheduler places it again."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any

import structlog

from moorage.cluster.kind import Kind
from moorage.cluster.kinds import PODS
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import CLAIMS, Claim
from moorage.features.storage.demand import users_of
from moorage.features.storage.reading.claim import ALLOCATION
from moorage.features.storage.records import CLAIMS_IN_FLIGHT, SELECTED_NODE
from moorage.features.storage.settings import LocalStorageSettings
from moorage.features.storage.stuck import Selection, Stuck, selections, stuck_pods
from moorage.framework.controller.reconciler import Reconciler
from moorage.framework.controller.writer import woken_now
from moorage.framework.schedulers import Schedulers

log = structlog.get_logger()

WAKE_SECONDS = (1, 5)
"""The scheduler can retry on a claim's change before its own cache shows it, and then parks the pod."""


@dataclass
class Freeing(Reconciler):
    pause = 0.25

    _first_seen: dict[Selection, float] = field(default_factory=dict)
    """A claim does not say when its node was selected. A new leader counts from zero, which only delays."""
    _to_wake: list[tuple[float, Claim]] = field(default_factory=list)

    async def act(self, cluster: Cluster) -> None:
        config, now = self.engine.config, time.monotonic()
        settings = config.section(LocalStorageSettings)
        if settings.mode == "Audit":
            return
        self._first_seen = {each: self._first_seen.get(each, now) for each in selections(cluster)}
        foreign = self._foreign_claims(cluster, now - settings.free_stuck_after)
        ages = {each: now - since for each, since in self._first_seen.items() if each[0] not in foreign}
        stuck = stuck_pods(
            settings.policy(), cluster, ages, settings.free_stuck_after, settings.provision_timeout
        )
        due = [claim for at, claim in self._to_wake if at <= now]
        self._to_wake = [(at, claim) for at, claim in self._to_wake if at > now]
        await asyncio.gather(*map(self._free, stuck), *(self._wake(claim, cluster) for claim in due))

    def _foreign_claims(self, cluster: Cluster, selected_before: float) -> set[str]:
        """The UIDs of overdue claims that are in an exempt namespace, or whose pod Moorage does not place."""
        schedulers = Schedulers(cluster, self.engine.config)
        return {
            claim.uid
            for claim in cluster.find(CLAIMS_IN_FLIGHT)
            if self._first_seen[claim.uid, claim.selected_node] <= selected_before
            and not schedulers.ask_about_all(users_of(claim, cluster), claim.namespace)
        }

    async def _wake(self, freed: Claim, cluster: Cluster) -> None:
        """A pod that the scheduler's own volume check has parked wakes for its claims, not for itself."""
        claim = cluster.all(CLAIMS).get(freed.key)
        if claim and claim.uid == freed.uid and claim.unbound and not claim.selected_node:
            await self.writer.annotate("wake", claim, woken_now(), exact=True)

    async def _free(self, stuck: Stuck) -> None:
        freed = []
        for claim in stuck.claims:
            if await self.writer.annotate("free", claim, {SELECTED_NODE: None, ALLOCATION: None}, exact=True):
                self._first_seen.pop((claim.uid, stuck.node), None)
                freed.append(claim.name)
        if not freed:
            return
        log.info("freed stuck claims", claims=freed, node=stuck.node, cause=str(stuck.cause))
        message = f"Took the selected node {stuck.node} off {', '.join(freed)}: {stuck.cause}."
        if stuck.anchored_by:
            message += f" The pod can go to no other node until you delete {', '.join(stuck.anchored_by)}."
        if stuck.pod:
            self._to_wake += [(time.monotonic() + delay, stuck.claims[0]) for delay in WAKE_SECONDS]
        kind: Kind[Any] = PODS if stuck.pod else CLAIMS
        await self.writer.event(kind, stuck.pod or stuck.claims[0], "Warning", "StuckOnNode", message)
