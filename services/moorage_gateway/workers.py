"""The internal verbs, as every scheduler's routes use them."""

from collections.abc import Mapping, Set

import msgspec

from moorage import protocol
from moorage.model.pod import Pod
from moorage.protocol import (
    FilterAnswer,
    FilterRequest,
    PreemptAnswer,
    PreemptRequest,
    PrioritizeAnswer,
    PrioritizeRequest,
)
from moorage_gateway.pool import Pool
from moorage_gateway.stamps import Stamps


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

    async def prioritize(self, pod: Pod, nodes: msgspec.Raw) -> Mapping[str, float]:
        if pod.namespace in self._exempt:
            return {}
        request = PrioritizeRequest(pod, nodes)
        return (await self._prioritizers.call(protocol.PRIORITIZE, lambda: request, PrioritizeAnswer)).scores

    async def preempt(self, pod: Pod, victims: dict[str, frozenset[str]]) -> list[str]:
        if pod.namespace in self._exempt:
            return list(victims)
        request = PreemptRequest(pod, victims)
        return (await self._filters.call(protocol.PREEMPT, lambda: request, PreemptAnswer)).nodes
