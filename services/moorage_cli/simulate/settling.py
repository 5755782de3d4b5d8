"""Tells when the controllers, the scheduler and Moorage have done all that they are going to."""

from collections.abc import Collection, Iterable

from moorage.cluster.state import Cluster
from moorage.features.spread.records import CLUSTER_SPREAD_POLICIES, SPREAD_POLICIES
from moorage.features.spread.settings import SpreadSettings
from moorage.framework.config import Config
from moorage_cli.sandbox.client import Client, Object
from moorage_cli.sandbox.placements import is_active
from moorage_cli.simulate.mirror import Mirror
from moorage_cli.simulate.objects import WORKLOADS, name_of

QUIET_SECONDS = 2
WAITING_QUIET_SECONDS = 5
"""A pod that waits may yet be woken."""


def waiting_pods(pods: Iterable[Object]) -> list[Object]:
    return [pod for pod in pods if is_active(pod) and not pod["spec"].get("nodeName")]


def refusal(pod: Object) -> Object:
    """The scheduler's own condition on a pod that it has not placed. Empty if there is none yet."""
    conditions = pod["status"].get("conditions", ())
    return next((c for c in conditions if (c["type"], c["status"]) == ("PodScheduled", "False")), {})


def unfinished(mirror: Mirror, schedulers: Collection[str]) -> str:
    """Something that is still to happen. Empty if there is nothing."""
    failing = mirror.failures()  # Some controllers write no status while they fail to create a pod.
    for item in mirror.all(*WORKLOADS):
        if not _is_observed(item) and name_of(item) not in failing:
            return f"the controller has not acted on {name_of(item)}"
    for pod in mirror.all("Pod"):
        if "deletionTimestamp" in pod["metadata"]:
            return f"{name_of(pod)} is being deleted"
        if pod["spec"].get("nodeName"):
            if pod["status"]["phase"] == "Pending":
                return f"{name_of(pod)} is starting"
        elif is_active(pod) and pod["spec"]["schedulerName"] in schedulers and not _is_final(pod):
            return f"the scheduler has not decided on {name_of(pod)}"
    return ""


def quiet_needed(mirror: Mirror, config: Config, *, overflows: bool) -> float:
    """A pod that waits under `whenFull: Overflow` is given the time to overflow."""
    if not waiting_pods(mirror.all("Pod")):
        return QUIET_SECONDS
    return WAITING_QUIET_SECONDS + (config.section(SpreadSettings).overflow_after if overflows else 0)


async def shorten_overflow(client: Client, cluster: Cluster, config: Config) -> bool:
    """Have each policy overflow after `spread.overflowAfter`, and return whether any overflows.

    A policy's own wait is for an autoscaler, and none runs here.
    """
    change = {"spec": {"overflowAfter": f"{config.section(SpreadSettings).overflow_after:f}s"}}
    policies = (*cluster.all(SPREAD_POLICIES).values(), *cluster.all(CLUSTER_SPREAD_POLICIES).values())
    overflowing = [each for each in policies if each.when_full == "Overflow"]
    for policy in overflowing:
        await client.patch(type(policy).__name__, policy.name, change, policy.namespace)
    return bool(overflowing)


def _is_observed(workload: Object) -> bool:
    spec, status = workload["spec"], workload.get("status", {})
    if workload["kind"] == "Job":
        return bool(status.get("startTime") or spec.get("suspend") or spec.get("managedBy"))
    return bool(status.get("observedGeneration", 0) >= workload["metadata"]["generation"])


def _is_final(pod: Object) -> bool:
    """A reason that names Moorage is about its own state, such as an object that it has yet to see."""
    condition = refusal(pod)
    is_rejected = condition.get("reason") == "Unschedulable" and "Moorage" not in condition.get("message", "")
    return is_rejected or bool(pod["spec"].get("schedulingGates"))
