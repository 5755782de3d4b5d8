"""Finds the spread policy that governs a pod, and the pod's cohort."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from moorage.cluster.caching import cached
from moorage.cluster.kinds import DEPLOYMENTS
from moorage.cluster.namespaces import NAMESPACES, UNSEEN_NAMESPACE, namespace_labels, namespaces_outside
from moorage.cluster.pod import PER_NODE_OWNERS, Pod
from moorage.cluster.rejection import Unseen
from moorage.cluster.scopes import PodScope
from moorage.cluster.selector import matches
from moorage.cluster.selector_index import SelectorIndex
from moorage.cluster.state import Cluster
from moorage.cluster.workload import Workload
from moorage.features.spread.cohort import Cohort, lineage
from moorage.features.spread.plan import Plan, compile_propagation, compile_spread
from moorage.features.spread.records import (
    CLUSTER_SPREAD_POLICIES,
    NODE_GROUPS,
    PROPAGATION_POLICIES,
    SPREAD_POLICIES,
    PropagationPolicy,
    ResourceSelector,
    SpreadPolicy,
)
from moorage.framework.gates.scopes import owner_kinds
from moorage.framework.quota import GROUP_ANNOTATION

PLAN_KINDS = (SPREAD_POLICIES, CLUSTER_SPREAD_POLICIES, PROPAGATION_POLICIES, NODE_GROUPS)
EVERY_NAMESPACE = ""
"""The key of the ClusterSpreadPolicies among the plans."""


@dataclass(frozen=True)
class Governed:
    plan: Plan
    cohort: Cohort


def governing(pod: Pod, cluster: Cluster, *, audit: bool = False) -> Governed | Unseen | None:
    """Audited policies are looked up apart, so that one never hides a policy that is enforced."""
    for plan in _candidates(pod, cluster, audit=audit):
        policy = plan.policy
        if isinstance(policy, SpreadPolicy):
            cohort = _spread_cohort(policy, pod, cluster)
        else:
            cohort = _propagation_cohort(policy, pod, cluster)
        if cohort is not None:
            return cohort if isinstance(cohort, Unseen) else Governed(plan, cohort)
    return None


def selecting(pod: Pod, cluster: Cluster, *, audit: bool = False) -> Plan | Unseen | None:
    """Like `governing`, but it needs no workloads, and so knows only Moorage's own two kinds."""
    for plan in _candidates(pod, cluster, audit=audit):
        if isinstance(plan.policy, SpreadPolicy) and (found := _selects_pod(plan.policy, pod, cluster)):
            return found if isinstance(found, Unseen) else plan
    return None


@cached(*PLAN_KINDS, NAMESPACES)
def governed_scopes(cluster: Cluster, audit: bool) -> list[PodScope]:
    """A PropagationPolicy selects workloads, which a pod does not show, so it covers its whole namespace."""
    scopes = []
    for plan in (each for each in chain.from_iterable(plans(cluster).values()) if each.audit == audit):
        policy = plan.policy
        if not isinstance(policy, SpreadPolicy):
            scopes.append(PodScope(policy.namespace, except_owners=PER_NODE_OWNERS))
        elif (plan.has_limit or not plan.pins_pods) and policy.pod_selector is not None:
            scopes.append(
                PodScope(
                    policy.namespace,
                    policy.pod_selector,
                    (*PER_NODE_OWNERS, *policy.excluded_owner_kinds),
                    unless_annotated=GROUP_ANNOTATION if plan.pins_pods else "",
                    except_namespaces=namespaces_outside(cluster, policy.namespace_selector),
                )
            )
    return scopes


@cached(*PLAN_KINDS)
def plans(cluster: Cluster) -> Mapping[str, Sequence[Plan]]:
    """Each namespace's policies in order of precedence: SpreadPolicies, then PropagationPolicies, by name."""
    compiled: dict[str, list[Plan]] = {}
    for _, spread in sorted(cluster.all(SPREAD_POLICIES).items()):
        compiled.setdefault(spread.namespace, []).append(compile_spread(spread))
    for _, propagation in sorted(cluster.all(PROPAGATION_POLICIES).items()):
        compiled.setdefault(propagation.namespace, []).append(compile_propagation(propagation, cluster))
    for _, spread in sorted(cluster.all(CLUSTER_SPREAD_POLICIES).items()):
        compiled.setdefault(EVERY_NAMESPACE, []).append(compile_spread(spread))
    return compiled


def _candidates(pod: Pod, cluster: Cluster, *, audit: bool) -> list[Plan]:
    """The policies of the pod's own namespace come before the ClusterSpreadPolicies."""
    compiled = plans(cluster)
    if not compiled or (pod.owner and pod.owner.kind in PER_NODE_OWNERS):
        return []
    namespaces = (each for each in (pod.namespace, EVERY_NAMESPACE) if each in compiled)
    return [plan for each in namespaces for plan in _index(cluster, each, audit).matching(pod.labels)]


@cached(*PLAN_KINDS)
def _index(cluster: Cluster, namespace: str, audit: bool) -> SelectorIndex[Plan]:
    return SelectorIndex(
        (plan.policy.pod_selector if isinstance(plan.policy, SpreadPolicy) else (), plan)
        for plan in plans(cluster)[namespace]
        if plan.audit == audit
    )


def _selects_pod(policy: SpreadPolicy, pod: Pod, cluster: Cluster) -> bool | Unseen:
    """For a policy whose `podSelector` matches."""
    if policy.excluded_owner_kinds and not owner_kinds(pod).isdisjoint(policy.excluded_owner_kinds):
        return False
    return not policy.namespace_selector or _selects_namespace(policy, pod.namespace, cluster)


def _selects_namespace(policy: SpreadPolicy, namespace: str, cluster: Cluster) -> bool | Unseen:
    labels = namespace_labels(cluster, namespace)
    return UNSEEN_NAMESPACE if labels is None else matches(policy.namespace_selector, labels)


def _spread_cohort(policy: SpreadPolicy, pod: Pod, cluster: Cluster) -> Cohort | Unseen | None:
    selected = _selects_pod(policy, pod, cluster)
    if selected is not True:
        return selected or None
    above = lineage(pod, cluster)
    if isinstance(above, Unseen):
        return above
    if above:
        return Cohort.of_workload(above[-1], cluster)
    return Cohort.as_they_arrive(pod, policy.pod_selector or ())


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
