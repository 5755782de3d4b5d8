"""The internal verbs, as every scheduler's routes use them."""

from collections.abc import Callable, Mapping, Set
from functools import partial
from typing import TypeVar

import msgspec

from moorage import protocol
from moorage.model.pod import Pod
from moorage.model.sighting import Sighting, Standing
from moorage.protocol import (
    ChooseAnswer,
    FilterAnswer,
    FilterRequest,
    JudgeAnswer,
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
from moorage_gateway.pool import Pool
from moorage_gateway.stamps import Stamps

A = TypeVar("A")


class Workers:
    """Pods of exempt namespaces never reach a worker, so the cluster can always repair itself.

    Each verb raises NoWorkerError if no replica answers.
    """

    def __init__(self, filters: Pool, prioritizers: Pool, exempt_namespaces: Set[str]) -> None:
        self._filters = filters
        self._prioritizers = prioritizers
        self._exempt = exempt_namespaces
        self._stamps = Stamps()

    async def filter(self, pod: Pod, nodes: msgspec.Raw, *, dry_run: bool) -> FilterAnswer:
        if pod.namespace in self._exempt:
            return FilterAnswer()
        return await self._filters.call(
            protocol.FILTER, lambda: FilterRequest(pod, nodes, self._stamps.next(), dry_run), FilterAnswer
        )

    async def rank(self, pod: Pod, nodes: msgspec.Raw) -> Mapping[int, msgspec.Raw]:
        if pod.namespace in self._exempt:
            return {}
        request = PrioritizeRequest(pod, nodes)
        return (await self._prioritizers.call(protocol.RANK, lambda: request, RankAnswer)).nodes

    async def preempt(self, pod: Pod, victims: dict[str, frozenset[str]]) -> list[str]:
        if pod.namespace in self._exempt:
            return list(victims)
        request = PreemptRequest(pod, victims)
        return (await self._filters.call(protocol.PREEMPT, lambda: request, PreemptAnswer)).nodes

    async def score(self, pod: Pod, nodes: list[str]) -> Mapping[str, float]:
        if pod.namespace in self._exempt:
            return {}
        request = PrioritizeRequest(pod, as_raw(nodes))
        return (await self._prioritizers.call(protocol.PRIORITIZE, lambda: request, PrioritizeAnswer)).scores

    async def judge(
        self, pod: Pod, sightings: list[Sighting], informed: bool = False, *, dry_run: bool = False
    ) -> JudgeAnswer:
        if pod.namespace in self._exempt:
            return JudgeAnswer({}, standing=Standing())
        request = partial(TaskRequest, pod, sightings, dry_run=dry_run, informed=informed)
        return await self._in_cycle(protocol.JUDGE, request, JudgeAnswer)

    async def choose(self, pod: Pod, sightings: list[Sighting], *, dry_run: bool) -> ChooseAnswer:
        if pod.namespace in self._exempt:
            return ChooseAnswer()
        return await self._in_cycle(
            protocol.CHOOSE, partial(TaskRequest, pod, sightings, dry_run=dry_run), ChooseAnswer
        )

    async def track(self, pod: Pod, node: str, *, placed: bool) -> None:
        if pod.namespace not in self._exempt:
            await self._in_cycle(protocol.TRACK, partial(TrackRequest, pod, node, placed), Vote)

    async def _in_cycle(self, route: str, request: Callable[[int], object], shape: type[A]) -> A:
        """Volcano remembers a rejection, so its calls stay with the replica that has seen the latest hold."""
        return await self._filters.call(route, lambda: request(self._stamps.next()), shape, rotate=False)
