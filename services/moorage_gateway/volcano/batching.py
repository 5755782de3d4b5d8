"""Volcano asks about one task on 16 nodes at once. Those calls share one call to a worker."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from moorage.cluster.pod import Pod
from moorage.protocol import JudgeAnswer, NodeSnapshot
from moorage_gateway.volcano.predicate_cache import PredicateCache

Judge = Callable[[Pod, list[NodeSnapshot], bool], Awaitable[JudgeAnswer]]


@dataclass
class _Batch:
    pod: Pod
    answer: asyncio.Future[Mapping[str, str]]
    snapshots: dict[str, NodeSnapshot] = field(default_factory=dict)


class Batcher:
    """No call waits on a timer. It joins whichever calls arrive while the one before is with the worker."""

    def __init__(self, judge: Judge, predicates: PredicateCache) -> None:
        self._judge = judge
        self._predicates = predicates
        self._gathering: dict[str, _Batch] = {}
        self._senders: dict[str, asyncio.Task[None]] = {}

    async def rejection(self, pod: Pod, snapshot: NodeSnapshot) -> str:
        """Why the task cannot go to the node, or "" if it can."""
        if (reason := self._predicates.rejection(pod, snapshot)) is not None:
            return reason
        batch = self._gathering.get(pod.uid)
        if batch is not None and batch.pod is not pod and batch.pod != pod:
            return (await self._ask(pod, [snapshot])).rejected.get(snapshot.node, "")
        if batch is None:
            batch = self._gathering[pod.uid] = _Batch(pod, asyncio.get_running_loop().create_future())
        batch.snapshots[snapshot.node] = snapshot
        if pod.uid not in self._senders:
            self._senders[pod.uid] = asyncio.create_task(self._send(pod.uid))
        return (await batch.answer).get(snapshot.node, "")

    async def _ask(self, pod: Pod, snapshots: list[NodeSnapshot]) -> JudgeAnswer:
        asked_in = self._predicates.round
        answer = await self._judge(pod, snapshots, self._predicates.is_about(pod))
        self._predicates.learn(pod, answer, asked_in)
        return answer

    async def _send(self, uid: str) -> None:
        try:
            while batch := self._gathering.pop(uid, None):
                try:
                    answer = await self._ask(batch.pod, list(batch.snapshots.values()))
                except Exception as error:  # Each caller answers for it.
                    batch.answer.set_exception(error)
                else:
                    batch.answer.set_result(answer.rejected)
        finally:
            del self._senders[uid]
