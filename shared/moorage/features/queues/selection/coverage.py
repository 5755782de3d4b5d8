"""Which pods a QueuePolicy with selectors covers, and which job and accounts such a pod belongs to."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from moorage.cluster.caching import cached
from moorage.cluster.jobs import POD_GROUPS, job_labels
from moorage.cluster.namespaces import NAMESPACES, UNSEEN_NAMESPACE, namespace_labels, namespaces_outside
from moorage.cluster.pod import PER_NODE_OWNERS, Owner, Pod
from moorage.cluster.rejection import Unseen
from moorage.cluster.scopes import PodScope
from moorage.cluster.selector import matches
from moorage.cluster.selector_index import SelectorIndex
from moorage.cluster.state import Cluster
from moorage.features.queues.limits import QueueLimit
from moorage.features.queues.owners.chain import VOLCANO, watched_owner
from moorage.features.queues.records import QUEUE_POLICIES, QueuePolicy
from moorage.features.queues.selection.records import Reservation
from moorage.framework.gates.scopes import GateScope


@dataclass(frozen=True)
class Charge:
    """What decides a job's accounts."""

    namespace: str
    labels: Mapping[str, str]
    queue: str = ""

    @classmethod
    def of(cls, namespace: str, job: Owner, pods: Sequence[Pod], cluster: Cluster) -> "Charge":
        """A PodGroup's labels come before its pods', and the pods' before any other owner's."""
        if job.group == VOLCANO and (group := cluster.get(POD_GROUPS, namespace, job.name)):
            return cls(namespace, job_labels(group.labels, pods), group.queue)
        owner = watched_owner(namespace, job, cluster)
        queue = next(filter(None, (queue_of(pod, cluster) for pod in pods)), "")
        return cls(namespace, (owner.labels if owner else {}) | job_labels({}, pods), queue)

    @classmethod
    def recorded(cls, reservation: Reservation) -> "Charge":
        return cls(reservation.namespace, reservation.labels, reservation.queue)

    def account(self, limit: QueueLimit) -> str:
        return limit.account(self.namespace, self.queue, self.labels.get(limit.spec.label))

    def is_under(self, policy: QueuePolicy, cluster: Cluster) -> bool:
        return policy.covers(self.queue) or (
            matches(policy.pod_selector or (), self.labels)
            and bool(_has_namespace(cluster, policy.name, self.namespace))
        )


@cached(QUEUE_POLICIES)
def selecting_policies(cluster: Cluster) -> Sequence[QueuePolicy]:
    policies = (each for _, each in sorted(cluster.all(QUEUE_POLICIES).items()))
    return [each for each in policies if each.selects_pods and (each.limits or each.error)]


def queue_of(pod: Pod, cluster: Cluster) -> str:
    group = cluster.all(POD_GROUPS).get(pod.job)
    return group.queue if group else ""


def policies_of_pod(pod: Pod, cluster: Cluster) -> list[QueuePolicy] | Unseen:
    """The policies that select the pod, or name its queue."""
    if not selecting_policies(cluster) or (pod.owner and pod.owner.kind in PER_NODE_OWNERS):
        return []
    found, queue = [], queue_of(pod, cluster)
    by_labels = _by_pod_selector(cluster).matching(pod.labels)
    for policy in selecting_policies(cluster) if queue else by_labels:
        selected = policy in by_labels and _has_namespace(cluster, policy.name, pod.namespace)
        if isinstance(selected, Unseen):
            return selected
        if selected or policy.covers(queue):
            found.append(policy)
    return found


@cached(QUEUE_POLICIES)
def _by_pod_selector(cluster: Cluster) -> SelectorIndex[QueuePolicy]:
    return SelectorIndex((each.pod_selector or (), each) for each in selecting_policies(cluster))


def will_check(policies: Iterable[QueuePolicy], pod: Pod, *, now: bool = False) -> bool:
    """Whether one of the pod's policies can still stop it. With `now`, whether that check is its next."""
    paths = {each.enforce_at for each in policies if each.mode == "Enforce"}
    if pod.gated:
        return "Admission" in paths or ("Scheduling" in paths and not now)
    return "Scheduling" in paths


@cached(QUEUE_POLICIES, NAMESPACES)
def extender_scopes(cluster: Cluster, *enforced_at: str) -> list[PodScope]:
    scopes = []
    for policy in selecting_policies(cluster):
        if policy.mode == "Enforce" and policy.enforce_at in enforced_at:
            outside = namespaces_outside(cluster, policy.namespace_selector)
            scopes.append(PodScope("", policy.pod_selector or (), PER_NODE_OWNERS, except_namespaces=outside))
            if policy.queues:
                scopes.append(PodScope(in_pod_group=True))
    return scopes


def gate_scopes(cluster: Cluster) -> Iterator[GateScope]:
    return _gate_scopes(selecting_policies(cluster))


def gate_scope_of(pod: Pod, cluster: Cluster) -> GateScope | Unseen | None:
    found = policies_of_pod(pod, cluster)
    return found if isinstance(found, Unseen) else next(_gate_scopes(found), None)


def _gate_scopes(policies: Iterable[QueuePolicy]) -> Iterator[GateScope]:
    for each in policies:
        if (each.mode, each.enforce_at) == ("Enforce", "Admission"):
            version, selector = (each.uid, each.generation), each.pod_selector or ()
            yield GateScope(version, "", each.namespace_selector, selector, PER_NODE_OWNERS, has_limit=True)


@cached(QUEUE_POLICIES, NAMESPACES)
def _has_namespace(cluster: Cluster, policy: str, namespace: str) -> bool | Unseen:
    if not (selector := cluster.all(QUEUE_POLICIES)[policy].namespace_selector):
        return True
    labels = namespace_labels(cluster, namespace)
    return UNSEEN_NAMESPACE if labels is None else matches(selector, labels)
