"""Tells which pods the gateway may pass by itself, because no policy concerns them."""

import time

from prometheus_client import Counter

from moorage.cluster.pod import Pod
from moorage_gateway.summaries import Summaries

SAMPLE_SECONDS = 1
MAX_KINDS = 1000

PASSED = Counter("moorage_unconcerned_calls", "Calls that the gateway passed, as no policy concerns the pod.")


class Passing:
    def __init__(self, summaries: Summaries) -> None:
        self._summaries = summaries
        self._forwarded: dict[tuple[str, ...], tuple[str, float]] = {}
        """For each kind of pod: the newest creation time that a filter has been told of, and until when."""

    def is_unconcerned(self, pod: Pod) -> bool:
        """A pod that has failed before goes to a worker, which may have a record of it to end."""
        if pod.unschedulable or self._summaries.may_concern(pod):
            return False
        PASSED.inc()
        return True

    def skips_filter(self, pod: Pod) -> bool:
        """The filter notes which schedulers call, by their newest pod. So each newest pod goes there."""
        created, until = self._forwarded.get(_kind(pod), ("", 0))
        return "" < pod.created <= created and time.monotonic() < until and self.is_unconcerned(pod)

    def note_forwarded(self, pod: Pod) -> None:
        if len(self._forwarded) >= MAX_KINDS:
            self._forwarded.clear()
        newest = max(pod.created, self._forwarded.get(_kind(pod), ("", 0))[0])
        self._forwarded[_kind(pod)] = newest, time.monotonic() + SAMPLE_SECONDS


def _kind(pod: Pod) -> tuple[str, ...]:
    """A scheduler may be set to call only about pods that request certain resources."""
    return pod.scheduler, *pod.requests
