"""Finds the spread policy that governs a pod, and the pod's cohort."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from moorage.cluster.caching import cached
from moorage.cluster.kinds import DEPLOYMENTS
from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Unseen
from moorage.cluster.scopes import PodScope
from moorage.cluster.selector import matches
from moorage.cluster.state import Cluster
from moorage.cluster.workload import Workload
from moorage.features.spread.cohort import Cohort, lineage
from moorage.features.spread.plan import Plan, compile_propagation, compile_spread
from moorage.features.spread.records import (
    NODE_GROUPS,
    PROPAGATION_POLICIES,
    SPREAD_POLICIES,
    PropagationPolicy,
    ResourceSelector,
    SpreadPolicy,
)

PLAN_KINDS = (SPREAD_POLICIES, PROPAGATION_POLICIES, NODE_GROUPS)
PER_NODE_OWNERS = ("DaemonSet", "Node")
"""The owners whose pods belong to one node each, and so are never spread."""


@dataclass(frozen=True)
class Governed:
    plan: Plan
    cohort: Cohort


def governing(pod: Pod, cluster: Cluster, *, audit: bool = False) -> Governed | Unseen | None:
    """Audited policies are looked up apart, so that one never hides a policy that is enforced."""
    candidates = plans(cluster).get(pod.namespace)
    if not candidates or (pod.owner and pod.owner.kind in PER_NODE_OWNERS):
        return None
    for plan in candidates:
        if plan.audit == audit:
            policy = plan.policy
            if isinstance(policy, SpreadPolicy):
                cohort = _spread_cohort(policy, pod, cluster)
            else:
                cohort = _propagation_cohort(policy, pod, cluster)
            if cohort is not None:
                return cohort if isinstance(cohort, Unseen) else Governed(plan, cohort)
    return None


@cached(*PLAN_KINDS)
def governed_scopes(cluster: Cluster) -> list[PodScope]:
    """A PropagationPolicy selects workloads, which a pod does not show, so it covers its whole namespace."""
    return [
        PodScope(namespace, selector, except_owners=PER_NODE_OWNERS)
        for namespace, compiled in plans(cluster).items()
        for plan in compiled
        if not plan.audit
        and (selector := plan.policy.pod_selector if isinstance(plan.policy, SpreadPolicy) else ())
        is not None
    ]


@cached(*PLAN_KINDS)
def plans(cluster: Cluster) -> Mapping[str, Sequence[Plan]]:
    """Each namespace's policies in order of precedence: SpreadPolicies, then PropagationPolicies, by name."""
    compiled: dict[str, list[Plan]] = {}
    for _, spread in sorted(cluster.all(SPREAD_POLICIES).items()):
        compiled.setdefault(spread.namespace, []).append(compile_spread(spread))
    for _, propagation in sorted(cluster.all(PROPAGATION_POLICIES).items()):
        compiled.setdefault(propagation.namespace, []).append(compile_propagation(propagation, cluster))
    return compiled


def _spread_cohort(policy: SpreadPolicy, pod: Pod, cluster: Cluster) -> Cohort | Unseen | None:
    if policy.pod_selector is None or not matches(policy.pod_selector, pod.labels):
        return None
    above = lineage(pod, cluster)
    if isinstance(above, Unseen):
        return above
    return (
        Cohort.of_workload(above[-1], cluster) if above else Cohort.as_they_arrive(pod, policy.pod_selector)
    )


def _propagation_cohort(policy: PropagationPolicy, pod: Pod, cluster: Cluster) -> Cohort | Unseen | None:
    # A policy never reaches into another namespace.
    resources = [each for each in policy.resources if each.namespace in ("", policy.namespace)]
    above = lineage(pod, cluster)
    if isinstance(above, Unseen):
        return above if any(_could_select(each, pod) for each in resources) else None
    for resource in resources:
        if any(_selects(resource, each.group, each.kind, each.name, each.labels) for each in above):
            return Cohort.of_workload(above[-1], cluster)
        if not above and (cohort := _unmanaged_cohort(resource, pod, cluster)):
            return cohort
    return None


def _could_select(resource: ResourceSelector, pod: Pod) -> bool:
    """Guess by name, since the owner is not seen yet. A Deployment's ReplicaSets are named after it."""
    assert pod.owner is not None
    if (resource.kind, pod.owner.kind) == ("Deployment", "ReplicaSet"):
        return pod.owner.name.startswith(resource.name[:200])
    return resource.kind == pod.owner.kind and resource.name in ("", pod.owner.name)


def _unmanaged_cohort(resource: ResourceSelector, pod: Pod, cluster: Cluster) -> Cohort | None:
    if pod.owner:
        # The labels of an owner of an unknown kind are not watched.
        selected = _selects(resource, pod.owner.group, pod.owner.kind, pod.owner.name, None)
        return Cohort.as_they_arrive(pod) if selected else None
    if _selects(resource, "", "Pod", pod.name, pod.labels):
        return Cohort.as_they_arrive(pod, () if resource.name else resource.labels)
    # nodes-grouping goes by labels alone, so it also spreads bare pods that look like a Deployment's.
    for deployment in _deployments(resource, pod.namespace, cluster):
        if deployment.selector and matches(deployment.selector, pod.labels):
            cohort = Cohort.as_they_arrive(pod, deployment.selector)
            return replace(cohort, name=deployment.name, replicas=deployment.replicas)
    return None


def _deployments(resource: ResourceSelector, namespace: str, cluster: Cluster) -> list[Workload]:
    return [
        each
        for _, each in sorted(
            item for item in cluster.all(DEPLOYMENTS).items() if item[1].namespace == namespace
        )
        if _selects(resource, each.group, each.kind, each.name, each.labels)
    ]


def _selects(
    resource: ResourceSelector, group: str, kind: str, name: str, labels: Mapping[str, str] | None
) -> bool:
    if (resource.group, resource.kind) != (group, kind):
        return False
    if resource.name:
        return resource.name == name
    return not resource.labels if labels is None else matches(resource.labels, labels)
