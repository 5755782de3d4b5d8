"""A job: its pods, its limits, and the pods that it still needs room for."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from moorage.cluster.jobs import POD_GROUPS, PodGroup
from moorage.cluster.pod import Owner, Pod
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.cluster.timestamp import unix_time
from moorage.cluster.workload import Workload
from moorage.features.queues.admission.sizes import (
    PodSet,
    age,
    rest_of_gang,
    rest_of_labelled_group,
    rest_of_workload,
    roles_of,
)
from moorage.features.queues.limits import QueueLimit, first_invalid, queue_limits
from moorage.features.queues.owners.chain import (
    VOLCANO,
    as_owner,
    is_deleted,
    job_key,
    pods_below,
    sizing_owners,
)
from moorage.features.queues.records import QueuePolicy
from moorage.features.queues.selection.coverage import Charge, selecting_policies, will_check
from moorage.features.queues.selection.records import ADMITTED_PODS, RESERVATIONS, Reservation
from moorage.features.queues.usage import Account
from moorage.framework.gates.pods import waits_for_kueue
from moorage.framework.holds import HOLDS, PINS, WAITS


@dataclass
class QueuedJob:
    namespace: str
    owner: Owner
    cluster: Cluster
    pods: list[Pod] = field(default_factory=list)
    """Those that have not finished."""
    owners: dict[str, tuple[Owner, ...]] = field(default_factory=dict)
    """Each pod's chain of owners, by its UID."""
    selecting: dict[str, list[QueuePolicy]] = field(default_factory=dict)
    """The policies that select each pod, by its UID."""

    @property
    def key(self) -> str:
        return job_key(self.namespace, self.owner)

    @property
    def title(self) -> str:
        return f"{self.owner.kind} {self.namespace}/{self.owner.name}"

    @cached_property
    def reservation(self) -> Reservation | None:
        return self.cluster.all(RESERVATIONS).get(self.key)

    @cached_property
    def pod_group(self) -> PodGroup | None:
        found = self.cluster.get(POD_GROUPS, self.namespace, self.owner.name)
        return found if found and as_owner(found) == self.owner else None

    @cached_property
    def workloads(self) -> list[Workload]:
        return list(sizing_owners(self.namespace, self.owner, self.cluster))

    @cached_property
    def charge(self) -> Charge:
        """It is fixed once pods have been admitted. A PodGroup's pods may bring a label that it lacked."""
        known = self.reservation
        if known and known.shares and known.has_pods:
            return Charge.recorded(known)
        return Charge.of(self.namespace, self.owner, self.pods, self.cluster)

    @cached_property
    def policies(self) -> list[QueuePolicy]:
        names = {policy.name for each in self.selecting.values() for policy in each}
        by_labels = self.owner.group == VOLCANO or bool(self.reservation and self.reservation.shares)
        return [
            each
            for each in selecting_policies(self.cluster)
            if each.name in names or (by_labels and self.charge.is_under(each, self.cluster))
        ]

    @cached_property
    def limits(self) -> list[QueueLimit]:
        names = {each.name for each in self.policies}
        return [limit for limit in queue_limits(self.cluster) if limit.policy.name in names]

    @cached_property
    def enforced_limits(self) -> list[QueueLimit]:
        return [limit for limit in self.limits if limit.is_enforced]

    @property
    def invalid(self) -> Rejection | None:
        return first_invalid(each for each in self.policies if each.mode == "Enforce")

    def account(self, limit: QueueLimit) -> Account:
        return limit, self.charge.account(limit)

    @property
    def priority(self) -> int:
        return max((pod.priority for pod in self.pods), default=0)

    @property
    def created(self) -> float:
        owners = (each.created for each in (self.pod_group, *self.workloads) if each)
        return min(filter(None, (*owners, *(unix_time(pod.created) for pod in self.pods))), default=0)

    @cached_property
    def is_checked(self) -> bool:
        """Whether it was admitted under all its limits. A policy may have been added or enforced since."""
        known = self.reservation
        return bool(known and known.admitted_at) and all(
            known and limit.key in known.checked for limit in self.enforced_limits
        )

    @property
    def has_made_progress(self) -> bool:
        return any(each.has_succeeded_pods for each in self.workloads)

    def is_beyond_recall(self, pod: Pod) -> bool:
        """Whether the pod has a node, or may get one without another word from Moorage."""
        is_in_flight = pod.uid in self.cluster.all(HOLDS) or pod.uid in self.cluster.all(PINS)
        return bool(pod.node) or (pod.pending and (is_in_flight or not self.can_stop(pod)))

    def can_stop(self, pod: Pod, *, now: bool = False) -> bool:
        """A pod that missed the gate is still held by an extender that has turned it or its job away."""
        if will_check(self.selecting[pod.uid], pod, now=now):
            return True
        is_voted_on = self.pod_group is not None and self.pod_group.phase == "Pending"
        is_known_to_wait = pod.uid in self.cluster.all(WAITS) or (
            is_voted_on and pod.uid not in self.cluster.all(ADMITTED_PODS)
        )
        return (
            is_known_to_wait
            and not pod.gated
            and any(each.mode == "Enforce" for each in self.selecting[pod.uid])
        )

    @cached_property
    def waiting(self) -> list[Pod]:
        """The pods whose next step is Moorage's check."""
        return [
            pod
            for pod in self.pods
            if pod.pending
            and self.can_stop(pod, now=True)
            and not (waits_for_kueue(pod) if pod.gated else pod.gates)
            and not self.is_beyond_recall(pod)
            and not any(is_deleted(self.namespace, each, self.cluster) for each in self.owners[pod.uid])
        ]

    @property
    def wants_to_start(self) -> bool:
        """Volcano makes a job's pods only after Moorage has voted for its PodGroup."""
        return bool(self.waiting or (self.pod_group and self.pod_group.phase == "Pending"))

    @property
    def wants_pods(self) -> bool:
        """Whether its owners will make more pods for it. A new template may have left the selector."""
        owners = [each for each in self.workloads if any(role.count for role in roles_of(each))]
        return any(
            self.pods
            or each.roles is not None
            or not any(pod.active for pod in pods_below(each, self.cluster))
            for each in owners
        )

    @property
    def shows_its_size(self) -> bool:
        """If not, a pod that has ended may yet be replaced. A plain Job shows it only through a pod."""
        is_between_pods = self.wants_pods and not self.missing and not any(pod.active for pod in self.pods)
        return bool(self.pod_group or self.workloads) and not is_between_pods

    def needed(self, settled: Iterable[Pod], *, minimum: bool = False) -> list[PodSet]:
        """Its pods other than these, and those that its owners have yet to make.

        `minimum` leaves out the pods beyond a PodGroup's `minMember`, without which the job can start.
        """
        skipped = {pod.uid for pod in settled}
        pods = sorted((pod for pod in self.pods if pod.pending and pod.uid not in skipped), key=age)
        if minimum and self.pod_group:
            del pods[max(1, self.pod_group.min_member - len(skipped)) :]
        alike: dict[object, list[Pod]] = {}
        for pod in pods:
            shape = (tuple(sorted(pod.requests.items())), pod.node_terms, pod.tolerations, pod.claims)
            alike.setdefault(shape, []).append(pod)
        return [*(PodSet.like(each[0], len(each), each) for each in alike.values()), *self.missing]

    @cached_property
    def missing(self) -> list[PodSet]:
        """The pods that do not exist yet."""
        active = [pod for pod in self.pods if pod.active]
        if self.pod_group:
            return list(rest_of_gang(self.pod_group, active, self.cluster))
        if not self.workloads:
            return (
                []
                if self.reservation and self.reservation.has_started
                else list(rest_of_labelled_group(active))
            )
        return [
            pods
            for each in self.workloads
            for pods in rest_of_workload(
                each, [pod for pod in active if each.as_owner in self.owners[pod.uid]], self.cluster
            )
        ]
