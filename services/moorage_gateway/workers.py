"""The internal verbs, as every scheduler's routes use them."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from typing import TypeVar

import msgspec

from moorage import protocol
from moorage.cluster.pod import Pod
from moorage.protocol import (
    AdvanceAnswers,
    ChooseAnswer,
    FilterAnswer,
    FilterRequest,
    JudgeAnswer,
    NodeSnapshot,
    PreemptAnswer,
    PreemptRequest,
    PrioritizeAnswer,
    PrioritizeRequest,
    RankAnswer,
    TaskRequest,
    TrackRequest,
    Vote,
    as_raw,
)
from moorage.service.settings import Settings
from moorage_gateway.fallback import Fallback
from moorage_gateway.passing import Passing
from moorage_gateway.replicas import NoWorkerError, WorkerReplicas
from moorage_gateway.stamps import Stamps

A = TypeVar("A")


class Workers:
    """Exempt pods never reach a worker, so the cluster can always repair itself.

    Most calls about pods that no policy concerns do not either. If no replica answers, the verbs that can
    reject a pod fall back, and the others raise NoWorkerError.
    """

    def __init__(
        self,
        filters: WorkerReplicas,
        prioritizers: WorkerReplicas,
        fallback: Fallback,
        passing: Passing,
        config: Settings,
    ) -> None:
        self._filters = filters
        self._prioritizers = prioritizers
        self._fallback = fallback
        self._passing = passing
        self._exempts = config.exempts
        self._stamps = Stamps()

    async def filter(self, pod: Pod, nodes: msgspec.Raw, *, dry_run: bool) -> FilterAnswer:
        if self._exempts(pod) or (not dry_run and self._passing.skips_filter(pod)):
            return FilterAnswer()
        tries = count()

        def request() -> FilterRequest:
            return FilterRequest(pod, nodes, self._stamps.next(), dry_run, is_retry=next(tries) > 0)

        try:
            answer = await self._filters.call(protocol.FILTER, request, FilterAnswer)
        except NoWorkerError:
            return await self._fallback.filter(pod, nodes)
        if not dry_run:
            self._passing.note_forwarded(pod)
        return answer

    async def rank(self, pod: Pod, nodes: msgspec.Raw) -> Mapping[int, msgspec.Raw]:
        if self._exempts(pod) or self._prioritizers.is_left_out:
            return {}
        request = PrioritizeRequest(pod, nodes)
        return (await self._prioritizers.call(protocol.RANK, lambda: request, RankAnswer)).nodes

    async def preempt(self, pod: Pod, victims: dict[str, frozenset[str]]) -> list[str]:
        if self._exempts(pod):
            return list(victims)
        request = PreemptRequest(pod, victims)
        try:
            return (await self._filters.call(protocol.PREEMPT, lambda: request, PreemptAnswer)).nodes
        except NoWorkerError:
            return [] if await self._fallback.rejects_pod(pod) else list(victims)

    async def score(self, pod: Pod, nodes: list[str]) -> Mapping[str, float]:
        if self._exempts(pod) or self._prioritizers.is_left_out:
            return {}
        request = PrioritizeRequest(pod, as_raw(nodes))
        return (await self._prioritizers.call(protocol.PRIORITIZE, lambda: request, PrioritizeAnswer)).scores

    async def judge(
        self, pod: Pod, snapshots: list[NodeSnapshot], informed: bool = False, *, dry_run: bool = False
    ) -> JudgeAnswer:
        if self._exempts(pod) or (not dry_run and self._passing.skips_filter(pod)):
            return JudgeAnswer({}, advance=AdvanceAnswers())
        request = partial(TaskRequest, pod, snapshots, dry_run=dry_run, informed=informed)
        try:
            answer = await self._in_cycle(protocol.JUDGE, request, JudgeAnswer)
        except NoWorkerError:
            if await self._fallback.rejects_pod(pod):
                return JudgeAnswer({each.node: protocol.NO_WORKER for each in snapshots}, concerned=True)
            return JudgeAnswer({}, advance=AdvanceAnswers())
        if not dry_run:
            self._passing.note_forwarded(pod)
        return answer

    async def choose(self, pod: Pod, snapshots: list[NodeSnapshot], *, dry_run: bool) -> ChooseAnswer:
        if self._exempts(pod) or (not dry_run and self._passing.is_unconcerned(pod)):
            return ChooseAnswer()
        return await self._in_cycle(
            protocol.CHOOSE, partial(TaskRequest, pod, snapshots, dry_run=dry_run), ChooseAnswer
        )

    async def track(self, pod: Pod, node: str, *, placed: bool) -> None:
        if not (self._exempts(pod) or self._passing.is_unconcerned(pod)):
            await self._in_cycle(protocol.TRACK, partial(TrackRequest, pod, node, placed), Vote)

    async def _in_cycle(self, route: str, request: Callable[[int], object], shape: type[A]) -> A:
        """Volcano remembers a rejection, so its calls stay with the replica that has seen the latest hold."""
        return await self._filters.call(route, lambda: request(self._stamps.next()), shape, rotate=False)
