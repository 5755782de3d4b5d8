"""Volcano asks about one task on 16 nodes at once. Those calls share one call to a worker."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from moorage.cluster.pod import Pod
from moorage.protocol import JudgeAnswer, Sighting
from moorage_gateway.volcano.foresight import Foresight

Judge = Callable[[Pod, list[Sighting], bool], Awaitable[JudgeAnswer]]


@dataclass
class _Batch:
    pod: Pod
    answer: asyncio.Future[Mapping[str, str]]
    sightings: dict[str, Sighting] = field(default_factory=dict)


class Batcher:
    """No call waits on a timer. It joins whichever calls arrive while the one before is with the worker."""

    def __init__(self, judge: Judge, foresight: Foresight) -> None:
        self._judge = judge
        self._foresight = foresight
        self._gathering: dict[str, _Batch] = {}
        self._senders: dict[str, asyncio.Task[None]] = {}

    async def rejection(self, pod: Pod, sighting: Sighting) -> str:
        """Empty if the node passes."""
        if (reason := self._foresight.rejection(pod, sighting)) is not None:
            return reason
        batch = self._gathering.get(pod.uid)
        if batch is not None and batch.pod is not pod and batch.pod != pod:
            return (await self._ask(pod, [sighting])).rejected.get(sighting.node, "")
        if batch is None:
            batch = self._gathering[pod.uid] = _Batch(pod, asyncio.get_running_loop().create_future())
        batch.sightings[sighting.node] = sighting
        if pod.uid not in self._senders:
            self._senders[pod.uid] = asyncio.create_task(self._send(pod.uid))
        return (await batch.answer).get(sighting.node, "")

    async def _ask(self, pod: Pod, sightings: list[Sighting]) -> JudgeAnswer:
        asked_in = self._foresight.round
        answer = await self._judge(pod, sightings, self._foresight.is_about(pod))
        self._foresight.learn(pod, answer, asked_in)
        return answer

    async def _send(self, uid: str) -> None:
        try:
            while batch := self._gathering.pop(uid, None):
                try:
                    answer = await self._ask(batch.pod, list(batch.sightings.values()))
                except Exception as error:  # Each caller answers for it.
                    batch.answer.set_exception(error)
                else:
                    batch.answer.set_result(answer.rejected)
        finally:
            del self._senders[uid]
