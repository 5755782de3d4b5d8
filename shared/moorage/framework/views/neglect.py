"""Finds the pods that no scheduler attends to. They have no condition and no Event, so nothing else tells."""

from collections.abc import Set

from moorage.cluster.kinds import UNSCHEDULABLE_PODS
from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.cluster.timestamp import unix_time
from moorage.framework.holds import ATTEMPT_KINDS
from moorage.framework.schedulers import REACHABLE, SCHEDULER_CALLS, Bindings, has_volcano
from moorage.framework.views.findings import some

OVERDUE_SECONDS = 60


def serving_schedulers(cluster: Cluster) -> Set[str]:
    """The names of the schedulers that have shown any sign of life. Kubernetes keeps no list of them."""
    keys = (*(key for key, _ in cluster.tracker(Bindings).newest), *cluster.all(SCHEDULER_CALLS))
    return {
        "default-scheduler",
        *(["volcano"] if has_volcano(cluster) else ()),
        *(key.partition(",")[0] for key in keys if key != REACHABLE),
        *(pod.scheduler for pod in cluster.find(UNSCHEDULABLE_PODS)),
    }


def neglect(pod: Pod, serving: Set[str], cluster: Cluster) -> Rejection | None:
    """Why a pending pod without gates seems to have no scheduler."""
    if pod.unschedulable or any(pod.uid in cluster.all(kind) for kind in ATTEMPT_KINDS):
        return None
    if pod.scheduler not in serving:
        return Rejection(
            f"The pod asks for the scheduler {pod.scheduler}, which nobody seems to run.",
            remedy=f"Start it, or create the pod anew with one of these as `schedulerName`: {some(serving)}.",
        )
    source, created = cluster.source, unix_time(pod.created)
    if source and source.live and 0 < created < source.current_at - OVERDUE_SECONDS:
        return Rejection(
            f"The scheduler {pod.scheduler} has not reported on the pod, which is over a minute old.",
            remedy="See that the scheduler runs and has no backlog. It may also wait for the pod's gang.",
        )
    return None
