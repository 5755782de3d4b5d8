"""Volcano asks about one task on 16 nodes at once. Those calls share one call to a worker."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from moorage.model.pod import Pod
from moorage.model.sighting import Sighting
from moorage.protocol import JudgeAnswer

Judge = Callable[[Pod, list[Sighting]], Awaitable[JudgeAnswer]]

UNCONCERNED_SECONDS = 0.2
"""How long "no policy applies" stands for the rest of a task's nodes. The watch can lag by as much."""


@dataclass
class _Batch:
    pod: Pod
    answer: asyncio.Future[Mapping[str, str]]
    sightings: dict[str, Sighting] = field(default_factory=dict)


class Batcher:
    """No call waits on a timer. It joins whichever calls arrive while the one before is with the worker."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._gathering: dict[str, _Batch] = {}
        self._senders: dict[str, asyncio.Task[None]] = {}
        self._unconcerned: tuple[Pod | None, float] = (None, 0)

    async def rejection(self, pod: Pod, sighting: Sighting) -> str:
        """Empty if the node passes."""
        if pod is self._unconcerned[0] and time.monotonic() < self._unconcerned[1]:
            return ""
        batch = self._gathering.get(pod.uid)
        if batch is not None and batch.pod is not pod and batch.pod != pod:
            return (await self._judge(pod, [sighting])).rejected.get(sighting.node, "")
        if batch is None:
            batch = self._gathering[pod.uid] = _Batch(pod, asyncio.get_running_loop().create_future())
        batch.sightings[sighting.node] = sighting
        if pod.uid not in self._senders:
            self._senders[pod.uid] = asyncio.create_task(self._send(pod.uid))
        return (await batch.answer).get(sighting.node, "")

    async def _send(self, uid: str) -> None:
        try:
            while batch := self._gathering.pop(uid, None):
                try:
                    answer = await self._judge(batch.pod, list(batch.sightings.values()))
                except Exception as error:  # Each caller answers for it.
                    batch.answer.set_exception(error)
                else:
                    batch.answer.set_result(answer.rejected)
                    if not answer.concerned:
                        self._unconcerned = (batch.pod, time.monotonic() + UNCONCERNED_SECONDS)
        finally:
            del self._senders[uid]
