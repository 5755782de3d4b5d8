"""Volcano's Queue and PodGroup, and QueuePolicy."""

from typing import Annotated, Any, Literal

import msgspec

from moorage.cluster.duration import Duration
from moorage.cluster.jobs import POD_GROUPS, QUEUES
from moorage.cluster.labels import check_selector
from moorage.cluster.quantity import Quantity, parse_resources, thousandths
from moorage.cluster.reading.jobs import reduce_pod_group, reduce_queue
from moorage.cluster.reading.meta import LabelSelector, Part
from moorage.cluster.reading.policy_object import Mode, WithSpec, read_policy, read_spec
from moorage.cluster.reading.workload import Count
from moorage.features.queues.records import QUEUE_POLICIES, Budget, Limit, Period, Preemption, QueuePolicy
from moorage.kube.resource import Resource

VOLCANO_API = "scheduling.volcano.sh/v1beta1"


class BudgetSpec(Part, frozen=True):
    period: Period
    hours: Annotated[dict[str, Quantity], msgspec.Meta(min_length=1)]

    def __post_init__(self) -> None:
        if any(value < 0 for value in self.reduce().hours.values()):
            raise ValueError("a budget is negative")

    def reduce(self) -> Budget:
        return Budget(self.period, {name: thousandths(each) / 1000 for name, each in self.hours.items()})


class LimitSpec(Part, frozen=True):
    per: Literal["Queue", "Namespace", "Label"] = "Queue"
    label: str = ""
    node_selector: LabelSelector | None = None
    max_running_jobs: Count | None = None
    resources: dict[str, Quantity] | None = None
    budget: BudgetSpec | None = None

    def __post_init__(self) -> None:
        if bool(self.label) != (self.per == "Label"):
            raise ValueError("label is only for `per: Label`" if self.label else "`per: Label` needs a label")
        if self.max_running_jobs is None and not self.resources and not self.budget:
            raise ValueError("it needs maxRunningJobs, resources or a budget")
        if any(value < 0 for value in parse_resources(self.resources).values()):
            raise ValueError("a resource limit is negative")

    def reduce(self) -> Limit:
        selector = self.node_selector.reduce() if self.node_selector else None
        resources, budget = parse_resources(self.resources), self.budget.reduce() if self.budget else None
        return Limit(self.per, self.label, selector, self.max_running_jobs, resources, budget)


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
    """The fields that say which jobs a policy covers. They count even if the others are invalid."""

    queues: tuple[str, ...] = ()
    pod_selector: LabelSelector | None = None
    namespace_selector: LabelSelector | None = None
    enforce_at: str = "Scheduling"
    mode: str = "Enforce"

    @property
    def selects_pods(self) -> bool:
        return self.pod_selector is not None or self.namespace_selector is not None

    def reduce(self) -> dict[str, Any]:
        pods, namespaces = (
            each.reduce() if each else () for each in (self.pod_selector, self.namespace_selector)
        )
        return {
            "queues": self.queues,
            "pod_selector": pods if self.selects_pods else None,
            "namespace_selector": namespaces,
            "enforce_at": "Admission" if self.enforce_at == "Admission" else "Scheduling",
            "mode": "Audit" if self.mode == "Audit" else "Enforce",
        }


class QueuePolicySpec(QueueScope, frozen=True):
    queues: tuple[Annotated[str, msgspec.Meta(min_length=1)], ...] = ()
    limits: Annotated[tuple[LimitSpec, ...], msgspec.Meta(max_length=64)] = ()
    preemption: PreemptionSpec = PreemptionSpec()
    enforce_at: Literal["Scheduling", "Admission"] = "Scheduling"
    mode: Mode = "Enforce"

    def __post_init__(self) -> None:
        if self.enforce_at == "Admission" and not self.selects_pods:
            raise ValueError("`enforceAt: Admission` needs a podSelector or a namespaceSelector")
        for title, selector in (
            ("podSelector", self.pod_selector),
            ("namespaceSelector", self.namespace_selector),
        ):
            check_selector(selector.reduce() if selector else (), title)
        if self.selects_pods and not self.queues and self.preemption.reduce() != Preemption():
            raise ValueError("preemption is for Volcano's queues, so beside a selector it needs `queues`")


def reduce_queue_policy(raw: bytes | msgspec.Raw) -> QueuePolicy:
    spec, common = read_policy(raw, WithSpec[QueuePolicySpec])
    scope, _ = read_spec(raw, WithSpec[QueueScope])
    common |= scope.reduce() if scope else {}
    if spec is None:
        return QueuePolicy(**common)
    return QueuePolicy(
        **common,
        limits=tuple(limit.reduce() for limit in spec.limits),
        preemption=spec.preemption.reduce(),
    )


POLICY_RESOURCE = Resource(
    QUEUE_POLICIES,
    "moorage.dev/v1alpha1",
    "QueuePolicy",
    reduce_queue_policy,
    namespaced=False,
    optional=True,
    has_status=True,
    spec=QueuePolicySpec,
)
QUEUE_RESOURCES = (
    Resource(QUEUES, VOLCANO_API, "Queue", reduce_queue, namespaced=False, optional=True),
    Resource(POD_GROUPS, VOLCANO_API, "PodGroup", reduce_pod_group, optional=True),
    POLICY_RESOURCE,
)
