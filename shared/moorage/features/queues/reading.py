"""Volcano's Queue and PodGroup, and QueuePolicy."""

from typing import Annotated, Literal

import msgspec

from moorage.cluster.duration import Duration
from moorage.cluster.jobs import POD_GROUPS, QUEUES
from moorage.cluster.quantity import Quantity, parse_resources
from moorage.cluster.reading.jobs import reduce_pod_group, reduce_queue
from moorage.cluster.reading.meta import LabelSelector, Part
from moorage.cluster.reading.policy_object import Mode, WithSpec, read_spec
from moorage.cluster.reading.workload import Count
from moorage.features.queues.records import QUEUE_POLICIES, Limit, Preemption, QueuePolicy
from moorage.kube.resource import Resource

VOLCANO_API = "scheduling.volcano.sh/v1beta1"


class LimitSpec(Part, frozen=True):
    per: Literal["Queue", "Namespace", "Label"] = "Queue"
    label: str = ""
    node_selector: LabelSelector | None = None
    max_running_jobs: Count | None = None
    resources: dict[str, Quantity] | None = None

    def __post_init__(self) -> None:
        if bool(self.label) != (self.per == "Label"):
            raise ValueError("label is only for `per: Label`" if self.label else "`per: Label` needs a label")
        if self.max_running_jobs is None and not self.resources:
            raise ValueError("it needs maxRunningJobs or resources")
        if any(value < 0 for value in parse_resources(self.resources).values()):
            raise ValueError("a resource limit is negative")

    def reduce(self) -> Limit:
        selector = self.node_selector.reduce() if self.node_selector else None
        return Limit(self.per, self.label, selector, self.max_running_jobs, parse_resources(self.resources))


class PreemptionSpec(Part, frozen=True):
    min_runtime: str = "0"
    max_evictions: Count | None = None
    window: str = "1h"

    def __post_init__(self) -> None:
        if self.reduce().window <= 0:
            raise ValueError("window must be above zero")

    def reduce(self) -> Preemption:
        min_runtime, window = (float(Duration.parse(each)) for each in (self.min_runtime, self.window))
        return Preemption(min_runtime, self.max_evictions, window)


class QueueScope(Part, frozen=True):
    queues: tuple[str, ...] = ()
    mode: str = "Enforce"


class QueuePolicySpec(Part, frozen=True):
    queues: tuple[str, ...] = ()
    limits: Annotated[tuple[LimitSpec, ...], msgspec.Meta(max_length=64)] = ()
    preemption: PreemptionSpec = PreemptionSpec()
    mode: Mode = "Enforce"


def reduce_queue_policy(raw: bytes | msgspec.Raw) -> QueuePolicy:
    spec, common = read_spec(raw, WithSpec[QueuePolicySpec])
    if spec is None:
        scope, _ = read_spec(raw, WithSpec[QueueScope])
        audit = scope is not None and scope.mode == "Audit"
        return QueuePolicy(
            **common, queues=scope.queues if scope else None, mode="Audit" if audit else "Enforce"
        )
    limits = tuple(limit.reduce() for limit in spec.limits)
    return QueuePolicy(
        **common, queues=spec.queues, limits=limits, preemption=spec.preemption.reduce(), mode=spec.mode
    )


QUEUE_RESOURCES = (
    Resource(QUEUES, VOLCANO_API, "Queue", reduce_queue, namespaced=False, optional=True),
    Resource(POD_GROUPS, VOLCANO_API, "PodGroup", reduce_pod_group, optional=True),
    Resource(
        QUEUE_POLICIES,
        "moorage.dev/v1alpha1",
        "QueuePolicy",
        reduce_queue_policy,
        namespaced=False,
        optional=True,
        has_status=True,
        spec=QueuePolicySpec,
    ),
)
