"""Lifts the gate, without pinning, from pods that must not wait any longer.

Every replica does this, with no lease and no Redis, since lifting a gate twice is harmless.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from moorage.cluster.kinds import PODS
from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Unseen
from moorage.framework.config import Config
from moorage.framework.controller.writer import Writer
from moorage.framework.gates.pods import GatedPod, ungating_patch
from moorage_controller.gates.view import LIFTED, GateView, scopes_of

PAUSE_SECONDS = 0.5
STARTING_SECONDS = 20
"""After a restart, pinning gets this long for the pods that were gated meanwhile."""


@dataclass(frozen=True)
class Deadline:
    view: GateView
    writer: Writer
    config: Config
    outage: Callable[[], str]

    async def run(self) -> NoReturn:
        while True:
            await asyncio.sleep(PAUSE_SECONDS)
            if self.view.watch.is_fresh(self.config.max_state_age):
                current_at = self.view.watch.current_at()
                due = ((each, self._reason(each.pod, current_at)) for each in self.view.pods().values())
                await asyncio.gather(*(self._release(each, reason) for each, reason in due if reason))

    def _reason(self, pod: Pod, current_at: float) -> str:
        scopes = [] if self.config.exempts(pod) else scopes_of(pod, self.view.watch.cluster)
        if not scopes:
            # The policy that had the pod gated may be newer than what this replica's watch has shown.
            return "ungoverned" if current_at > self.view.seen_at(pod) else ""
        has_limit = any(isinstance(scope, Unseen) or scope.has_limit for scope in scopes)
        if has_limit and not (self.config.on_failure == "allow" and self.outage()):
            return ""
        deadline = self.config.admission.deadline
        due_at = max(
            self.view.waiting_since(pod) + deadline, self.view.seen_at(pod) + min(deadline, STARTING_SECONDS)
        )
        return "deadline" if time.time() >= due_at else ""

    async def _release(self, gated: GatedPod, reason: str) -> None:
        pod = gated.pod
        path = self.writer.resources[PODS].path(pod.namespace, pod.name)
        if await self.writer.patch("release", path, ungating_patch(gated)):
            LIFTED.labels(reason).inc()
            if reason == "deadline":
                cause = self.outage()
                message = f"Moorage did not choose a group within admission.deadline{cause and f': {cause}'}"
                await self.writer.event(PODS, pod, "Warning", "ReleasedUnpinned", message)
