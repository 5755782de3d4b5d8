"""The nodes whose kubelet has just failed a pod, which shows that their reports leave something out."""

from itertools import chain
from typing import NamedTuple

from moorage.cluster.caching import cached
from moorage.cluster.kinds import PODS, SOURCE
from moorage.cluster.pinning import Pins, pins_of
from moorage.cluster.state import Cluster
from moorage.cluster.timestamp import unix_time
from moorage.features.topology.kinds import FAILED_PODS, DeletedFailures
from moorage.features.topology.numa.machine import MILLICORES

SMT_ALIGNMENT_ERROR = "SMTAlignmentError"
ADMISSION_FAILURES = ("TopologyAffinityError", SMT_ALIGNMENT_ERROR, "UnexpectedAdmissionError")


class Failures(NamedTuple):
    by_pod: dict[tuple[Pins, ...], set[str]]
    """The nodes, by what the failed pod asked for."""
    whole_cores_only: set[str]
    """The nodes that refused an odd number of CPUs, as a kubelet with `full-pcpus-only` does."""

    def nodes_to_avoid(self, containers: tuple[Pins, ...]) -> frozenset[str]:
        nodes = frozenset(self.by_pod.get(containers, ()))
        return nodes | self.whole_cores_only if self.whole_cores_only and _has_odd_cpus(containers) else nodes


@cached(PODS, SOURCE)
def recent_failures(cluster: Cluster, seconds: float) -> Failures:
    """A kubelet sets a pod's start time as it fails it."""
    failures = Failures({}, set())
    for pod in chain(
        cluster.tracker(DeletedFailures).pods,
        *(cluster.find(FAILED_PODS, each) for each in ADMISSION_FAILURES),
    ):
        if (
            pod.reason in ADMISSION_FAILURES
            and abs(cluster.now - unix_time(pod.started or pod.created)) < seconds
        ):
            containers = pins_of(pod)
            if containers:
                failures.by_pod.setdefault(containers, set()).add(pod.node)
            if pod.reason == SMT_ALIGNMENT_ERROR and _has_odd_cpus(containers):
                failures.whole_cores_only.add(pod.node)
    return failures


def _has_odd_cpus(containers: tuple[Pins, ...]) -> bool:
    return any(dict(pins.amounts).get("cpu", 0) // MILLICORES % 2 for pins in containers)
