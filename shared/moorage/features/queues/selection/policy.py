"""Lets a selected pod pass the filter or the gate once the queue-policy worker has admitted it."""

from dataclasses import dataclass

from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection, Unseen
from moorage.cluster.scopes import PodScope
from moorage.cluster.selector import Selector, matches
from moorage.cluster.state import Cluster
from moorage.features.queues.limits import REMEDY
from moorage.features.queues.owners.chain import job_key, owners_of
from moorage.features.queues.selection.coverage import extender_scopes, policies_of_pod, will_check
from moorage.features.queues.selection.records import ADMITTED_PODS, RESERVATIONS
from moorage.framework.holds import WAITS
from moorage.framework.policy import NodeView
from moorage.framework.quota import GroupCounts, Pinning, Quota, QuotaPolicy

NOT_YET = Unseen("Moorage's queue-policy worker has not decided on the pod's job yet")
OTHER_CLASS = Rejection("node is of another class than the job's queue quota is for")
ALLOWED, OTHER = "allowed", "other"


@dataclass(frozen=True)
class PodAdmission:
    affinity: Selector = ()
    held: Rejection | None = None


class AdmittedPods(QuotaPolicy[PodAdmission]):
    """It counts nothing. Its hold keeps the worker from taking back the admission of a pod on its way."""

    name = "job-admission"
    handles_gates = True
    remedy = REMEDY

    def demand(self, pod: Pod, cluster: Cluster) -> PodAdmission | Rejection | None:
        policies = policies_of_pod(pod, cluster)
        if isinstance(policies, Unseen):
            return policies
        admitted = cluster.all(ADMITTED_PODS).get(pod.uid)
        # A pod that is older than its policy's gate, or is in one of its queues, never had that gate.
        missed_the_gate = not pod.gated and (admitted is None or pod.uid in cluster.all(WAITS))
        is_enforced = any(each.mode == "Enforce" for each in policies)
        if not (is_enforced and (missed_the_gate or will_check(policies, pod, now=True))):
            return None
        if admitted:
            return PodAdmission(admitted.affinity)
        owners = owners_of(pod, cluster)
        job = cluster.all(RESERVATIONS).get(job_key(pod.namespace, owners[-1])) if owners else None
        return PodAdmission(held=Rejection(job.reason, job.detail)) if job and job.reason else NOT_YET

    def scopes(self, cluster: Cluster) -> list[PodScope]:
        return extender_scopes(cluster, "Scheduling")

    def concerns(self, cluster: Cluster) -> list[PodScope]:
        """A pod may have missed the gate."""
        return extender_scopes(cluster, "Scheduling", "Admission")

    def confines(self, demand: PodAdmission) -> Selector:
        return demand.affinity

    def group(self, demand: PodAdmission, node: NodeView[PodAdmission]) -> str:
        return ALLOWED if matches(demand.affinity, node.labels) else OTHER

    def quota(self, demand: PodAdmission, pod: Pod, counts: GroupCounts) -> Quota:
        if demand.held:
            return Quota([], {ALLOWED: demand.held})
        return Quota([ALLOWED], {OTHER: OTHER_CLASS}, pinning=Pinning(ALLOWED, demand.affinity))
