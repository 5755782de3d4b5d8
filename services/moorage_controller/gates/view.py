"""Gated pods and the policies that gate them, as the controller's own watch shows them."""

import time
from collections.abc import Iterator, Mapping

from prometheus_client import Counter
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Unseen
from moorage.cluster.state import Cluster
from moorage.cluster.timestamp import unix_time
from moorage.features.registry import FEATURES
from moorage.framework.gates.pods import GATED, GatedPod, waits_for_kueue
from moorage.framework.gates.scopes import GateScope
from moorage.framework.watching.direct import DirectWatch

LIFTED = Counter("moorage_gates_lifted", "Pods whose gate the controller has lifted.", ["result"])


def scopes(cluster: Cluster) -> list[GateScope]:
    return [scope for gating in FEATURES.gatings for scope in gating.scopes(cluster)]


def scopes_of(pod: Pod, cluster: Cluster) -> list[GateScope | Unseen]:
    return [scope for gating in FEATURES.gatings if (scope := gating.scope_of(pod, cluster))]


class GateView(Collector):
    def __init__(self, watch: DirectWatch) -> None:
        self.watch = watch
        self._seen_at: dict[str, float] = {}
        self._at_start: set[str] | None = None

    def pods(self) -> Mapping[str, GatedPod]:
        """The pods that wait for Moorage, by UID. One that still waits for Kueue is left out."""
        gated = self.watch.cluster.all(GATED).values()
        pods, now = {each.pod.uid: each for each in gated if not waits_for_kueue(each.pod)}, time.time()
        self._seen_at = {uid: self._seen_at.get(uid, now) for uid in pods}
        if self._at_start is None and self.watch.current_at():
            self._at_start = set(pods)
        return pods

    def seen_at(self, pod: Pod) -> float:
        """When this process first saw the pod wait for Moorage."""
        return self._seen_at.get(pod.uid, time.time())

    def waiting_since(self, pod: Pod) -> float:
        """A pod that was gated before this process started has waited since its creation."""
        seen_at = self.seen_at(pod)
        return min(seen_at, unix_time(pod.created)) if pod.uid in (self._at_start or ()) else seen_at

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = time.time()
        waited = [now - self.waiting_since(each.pod) for each in self.pods().values()]
        count = GaugeMetricFamily("moorage_gated_pods", "Pods that wait for Moorage to lift its gate.")
        count.add_metric([], len(waited))
        longest = GaugeMetricFamily("moorage_gated_seconds", "The longest that one of them has waited.")
        longest.add_metric([], max(waited, default=0))
        yield from (count, longest)
