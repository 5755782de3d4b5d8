"""A job: its pods, its limits, and the pods that it still needs room for."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from moorage.cluster.jobs import POD_GROUPS, PODS_OF_JOB, PodGroup
from moorage.cluster.pod import Owner, Pod
from moorage.cluster.quantity import Resources
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.cluster.timestamp import unix_time
from moorage.cluster.workload import Role, Workload
from moorage.features.queues.limits import QueueLimit, first_invalid, queue_limits
from moorage.features.queues.owners.chain import (
    VOLCANO,
    as_owner,
    is_deleted,
    job_key,
    sizing_owners,
)
from moorage.features.queues.records import QueuePolicy
from moorage.features.queues.selection.coverage import Charge, selecting_policies, will_check
from moorage.features.queues.selection.records import RESERVATIONS, Reservation
from moorage.features.queues.usage import Account, requested
from moorage.framework.gates.pods import waits_for_kueue
from moorage.framework.holds import HOLDS, PINS

ROLE_LABELS = ("jobset.sigs.k8s.io/replicatedjob-name", "training.kubeflow.org/replica-type", "ray.io/group")
GROUP_SIZE = "kueue.x-k8s.io/pod-group-total-count"


@dataclass(frozen=True)
class PodSet:
    """Alike pods that need room. Some may not exist yet."""

    count: int
    each: Resources
    sample: Pod | None
    """None if nothing says on which nodes they would run."""
    pods: Sequence[Pod] = ()

    @classmethod
    def like(cls, sample: Pod, count: int, pods: Sequence[Pod] = ()) -> "PodSet":
        return cls(count, requested([sample]), sample, pods)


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

    def is_beyond_recall(self, pod: Pod) -> bool:
        """Whether the pod has a node, or may get one without another word from Moorage."""
        is_in_flight = pod.uid in self.cluster.all(HOLDS) or pod.uid in self.cluster.all(PINS)
        return bool(pod.node) or (
            pod.pending and (is_in_flight or not will_check(self.selecting[pod.uid], pod))
        )

    @cached_property
    def waiting(self) -> list[Pod]:
        """The pods whose next step is Moorage's check."""
        return [
            pod
            for pod in self.pods
            if pod.pending
            and will_check(self.selecting[pod.uid], pod, now=True)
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
        return any(role.count for each in self.workloads for role in _roles(each))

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
        pods = sorted((pod for pod in self.pods if pod.pending and pod.uid not in skipped), key=_age)
        if minimum and self.pod_group:
            del pods[max(1, self.pod_group.min_member - len(skipped)) :]
        alike: dict[object, list[Pod]] = {}
        for pod in pods:
            shape = (tuple(sorted(pod.requests.items())), pod.node_terms, pod.tolerations, pod.claims)
            alike.setdefault(shape, []).append(pod)
        return [*(PodSet.like(each[0], len(each), each) for each in alike.values()), *self.missing]

    @cached_property
    def missing(self) -> list[PodSet]:
        """A real pod stands for its role if there is one, since admission may have added to its requests."""
        active = [pod for pod in self.pods if pod.active]
        if self.pod_group:
            return list(_rest_of_gang(self.pod_group, active, self.cluster))
        found = []
        for workload in self.workloads:
            own = [pod for pod in active if workload.as_owner in self.owners[pod.uid]]
            for role in _roles(workload):
                present = [pod for pod in own if role.name in (None, _role_of(pod))]
                sample = max(present, key=_age, default=role.template)
                if sample and role.count > len(present):
                    found.append(PodSet.like(_without_claims(sample), role.count - len(present)))
        stated = active[0].annotations.get(GROUP_SIZE, "") if active and not self.workloads else ""
        has_started = self.reservation and self.reservation.has_started
        if stated.isdecimal() and len(stated) < 10 and int(stated) > len(active) and not has_started:
            found.append(PodSet.like(active[0], int(stated) - len(active)))
        return found


def _rest_of_gang(group: PodGroup, active: Sequence[Pod], cluster: Cluster) -> Iterator[PodSet]:
    done = sum(pod.phase == "Succeeded" for pod in cluster.find(PODS_OF_JOB, group.key))
    lacking = max(group.min_member, not active and not done) - done - len(active)
    if lacking <= 0 or group.phase == "Completed":
        return
    if active and (group.min_resources is None or done):
        yield PodSet.like(active[0], lacking)
    else:
        present = requested(active)
        rest = {
            name: max(0, each - present.get(name, 0)) for name, each in (group.min_resources or {}).items()
        }
        yield PodSet(1, rest | {"pods": lacking}, None)


def _roles(workload: Workload) -> tuple[Role, ...]:
    return (Role(workload.replicas),) if workload.roles is None else workload.roles


def _role_of(pod: Pod) -> str:
    return next(filter(None, map(pod.labels.get, ROLE_LABELS)), "").lower()


def _age(pod: Pod) -> tuple[str, int, str]:
    return pod.created, len(pod.name), pod.name


def _without_claims(pod: Pod) -> Pod:
    """A pod that has yet to be made may get volumes of its own."""
    return replace(pod, claims=())
