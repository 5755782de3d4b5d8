"""Wakes the pods that the gateway turned away while no filter worker answered.

Only a scheduler's call shows that the filter is reachable again. So one such pod is woken in each pass,
and the rest as soon as any of them gets another answer.
"""

import asyncio
import time
from dataclasses import dataclass, field

from moorage.cluster.kinds import UNSCHEDULABLE_PODS
from moorage.cluster.state import Cluster
from moorage.framework.controller.reconciler import Reconciler
from moorage.framework.controller.writer import woken_now
from moorage.protocol import NO_WORKER
from moorage_controller.waking import is_parked


@dataclass
class Resuming(Reconciler):
    pause = 1

    _woken_at: dict[str, float] = field(default_factory=dict)
    """When each waiting pod was last woken, by UID. It is 0 until the first time."""
    _has_woken_all: bool = False
    """Whether the scheduler is still retrying the woken pods, which a second wake would not speed up."""

    async def act(self, cluster: Cluster) -> None:
        unschedulable = cluster.find(UNSCHEDULABLE_PODS)
        pods = {pod.uid: pod for pod in unschedulable if NO_WORKER in pod.unschedulable and is_parked(pod)}
        has_one_left = bool(self._woken_at.keys() - pods.keys())
        self._woken_at = {uid: self._woken_at.get(uid, 0) for uid in pods}
        due = sorted(pods, key=self._woken_at.__getitem__)
        if not has_one_left or self._has_woken_all:
            del due[1:]
        self._has_woken_all = has_one_left
        self._woken_at |= dict.fromkeys(due, time.monotonic())
        await asyncio.gather(
            *(self.writer.annotate("wake", pods[uid], woken_now(), exact=False) for uid in due)
        )
