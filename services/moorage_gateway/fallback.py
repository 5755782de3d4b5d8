"""Decides what passes while no worker answers.

The workers publish a summary of the pods and queues that some policy could reject. The gateway keeps
the latest one, and during an outage rejects only what it covers. So no limit is passed, and other
pods are still placed.
"""

import msgspec
import structlog
from prometheus_client import Counter

from moorage.cluster.pod import Pod
from moorage.protocol import NO_WORKER, FilterAnswer, as_raw, decode_names
from moorage.service.settings import Settings
from moorage_gateway.reading import reading
from moorage_gateway.summaries import Summaries

log = structlog.get_logger()

ANSWERS = Counter(
    "moorage_fallback_answers", "Calls that the gateway decided because no worker answered.", ["result"]
)


class Fallback:
    def __init__(self, summaries: Summaries, config: Settings) -> None:
        self._summaries = summaries
        self._config = config

    async def rejects_pod(self, pod: Pod) -> bool:
        summary = await self._summaries.latest()
        is_covered = summary is None or summary.covers_pod(pod)
        return self._result(rejects=is_covered and not self._must_start(pod))

    async def filter(self, pod: Pod, nodes: msgspec.Raw) -> FilterAnswer:
        """No worker has read `nodes`, so this raises 400 if they are malformed."""
        with reading("NodeNames"):
            names = decode_names(nodes)
        if not await self.rejects_pod(pod) or not names:
            return FilterAnswer()
        log.warning("rejected a pod, because no worker answers", pod=pod.key)
        return FilterAnswer(as_raw([]), {NO_WORKER: as_raw(list(dict.fromkeys(names)))})

    async def rejects_job(self, queue: str, pod: Pod | None) -> bool:
        """`pod` is one of the job's, if it has any yet."""
        summary = await self._summaries.latest()
        is_covered = summary is None or summary.covers_queue(queue)
        return self._result(rejects=is_covered and not (pod and self._must_start(pod)))

    async def protects_victims(self) -> bool:
        summary = await self._summaries.latest()
        return self._result(rejects=summary is None or summary.protects_victims)

    def _must_start(self, pod: Pod) -> bool:
        """Once no worker has confirmed the summary for a while, DaemonSet and system-critical pods pass.

        The network plugin is one of them, and Moorage's own pods cannot come back without it.
        """
        is_stale = self._summaries.age > self._config.max_state_age
        is_essential = pod.critical or (pod.owner is not None and pod.owner.kind == "DaemonSet")
        return self._config.exempts(pod) or (is_stale and is_essential)

    def _result(self, *, rejects: bool) -> bool:
        rejects &= self._config.on_failure != "allow"
        ANSWERS.labels("rejected" if rejects else "passed").inc()
        return rejects
