"""Takes the selected node off the claims of a stuck pod, upon which the scheduler places it again."""

import asyncio
import time
from dataclasses import dataclass, field

import structlog

from moorage.kube.objects.storage.claim import ALLOCATION
from moorage.kube.resources import RESOURCES
from moorage.model.cluster import Cluster
from moorage.model.kinds import PODS
from moorage.model.storage.objects import SELECTED_NODE
from moorage.policies.storage.stuck import Selection, Stuck, selections, stuck_pods
from moorage_controller.duty import Duty
from moorage_controller.storage.claims import annotate_claim

log = structlog.get_logger()


@dataclass
class Freeing(Duty):
    pause = 0.25

    _first_seen: dict[Selection, float] = field(default_factory=dict)
    """A claim does not say when its node was selected. A new leader counts from zero, which only delays."""

    async def act(self, cluster: Cluster) -> None:
        config, now = self.engine.config, time.monotonic()
        settings = config.local_storage
        if settings.mode == "Audit":
            return
        self._first_seen = {each: self._first_seen.get(each, now) for each in selections(cluster)}
        ages = {each: now - since for each, since in self._first_seen.items()}
        stuck = stuck_pods(
            settings.policy(), cluster, ages, settings.free_stuck_after, settings.provision_timeout
        )
        await asyncio.gather(*map(self._free, stuck))

    async def _free(self, stuck: Stuck) -> None:
        freed = []
        for claim in stuck.claims:
            if await annotate_claim(self.writer, "free", claim, {SELECTED_NODE: None, ALLOCATION: None}):
                self._first_seen.pop((claim.uid, stuck.node), None)
                freed.append(claim.name)
        if not freed:
            return
        log.info("freed a stuck pod", pod=stuck.pod.key, node=stuck.node, cause=str(stuck.cause))
        message = f"Took the selected node {stuck.node} off {', '.join(freed)}: {stuck.cause}."
        if stuck.anchored_by:
            message += f" The pod can go to no other node until you delete {', '.join(stuck.anchored_by)}."
        await self.writer.event(RESOURCES[PODS], stuck.pod, "Warning", "StuckOnNode", message)
