"""The status of spread policies and node groups. Pure."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from moorage.cluster.caching import cached
from moorage.cluster.kinds import NODES
from moorage.cluster.pod_rules import NO_RULES
from moorage.cluster.state import Cluster
from moorage.features.spread.plan import Members, Plan
from moorage.features.spread.records import NODE_GROUPS
from moorage.features.spread.survey import WorkloadSpread, grouping
from moorage.framework.controller.conditions import Condition, conditions, no_webhook, ready
from moorage.framework.pinned import pinned_group

MAX_WORKLOADS = 100
"""Listed in one status, unbalanced ones first. The totals cover all."""
MAX_NOTES = 3
"""How many unusable groups a condition's message names."""


def policy_status(
    plan: Plan,
    spreads: Sequence[WorkloadSpread],
    cluster: Cluster,
    *,
    exempt: bool,
    webhook_problem: str = "",
) -> dict[str, Any]:
    nodes = Counter({group: len(names) for group, names in grouping(plan, cluster).members.items()})
    groups = [
        {
            "name": share.name,
            "wanted": sum(each.wanted[share.name] for each in spreads),
            "actual": sum(each.actual[share.name] for each in spreads),
            "nodes": nodes[share.name],
        }
        for share in plan.shares
    ]
    listed = sorted(
        spreads,
        key=lambda each: (
            each.balanced,
            not each.unusable,
            each.cohort.kind,
            each.cohort.name,
            each.cohort.namespace,
        ),
    )
    state = {"Ready": _ready(plan, nodes, exempt, webhook_problem), "Balanced": _balanced(plan, listed)}
    return {
        "observedGeneration": plan.policy.generation,
        "conditions": conditions(plan.policy, state),
        "summary": ", ".join(f"{group['name']} {group['actual']}/{group['wanted']}" for group in groups),
        "groups": groups,
        "workloads": [_workload(each) for each in listed[:MAX_WORKLOADS]],
    }


@cached(NODES, NODE_GROUPS)
def contained_nodes(cluster: Cluster) -> Mapping[str, list[str]]:
    """The names of each NodeGroup's nodes, by its key."""
    members = {key: Members.of(group) for key, group in cluster.all(NODE_GROUPS).items()}
    return {
        key: sorted(name for name, node in cluster.nodes.items() if each.include(name, node.labels))
        for key, each in members.items()
    }


def _workload(spread: WorkloadSpread) -> dict[str, Any]:
    return {
        "kind": spread.cohort.kind,
        "name": spread.cohort.name,
        **({} if spread.plan.policy.namespace else {"namespace": spread.cohort.namespace}),
        "replicas": spread.replicas,
        "groups": [
            {"name": name, "wanted": wanted, "actual": spread.actual[name]}
            | ({"unusable": spread.unusable[name]} if name in spread.unusable else {})
            for name, wanted in spread.wanted.items()
        ],
    }


def _ready(plan: Plan, nodes: Mapping[str | None, int], exempt: bool, webhook_problem: str) -> Condition:
    if exempt and not plan.error:
        return Condition(
            "False", "ExemptNamespace", "Moorage passes every pod of this namespace; see exemptNamespaces"
        )
    if webhook_problem and plan.at_admission and not plan.audit and not plan.error:
        return no_webhook(webhook_problem)
    empty = [share.name for share in plan.shares if not nodes.get(share.name)]
    return ready(plan.error, audit=plan.audit, note=f"no node is in {', '.join(empty)}" if empty else "")


def _balanced(plan: Plan, spreads: Sequence[WorkloadSpread]) -> Condition:
    if plan.error:
        return Condition("Unknown", "Invalid", "The policy is invalid")
    if not spreads:
        return Condition(
            "True", "NoPods", "No pod is selected, or another policy comes first for all that are"
        )
    off = [each for each in spreads if not each.balanced]
    notes = [
        f"{each.cohort.kind} {each.cohort.name} cannot use {group}: {why}"
        for each in spreads
        for group, why in each.unusable.items()
    ]
    if len(notes) > MAX_NOTES:
        notes[MAX_NOTES:] = [f"{len(notes) - MAX_NOTES} more are in status.workloads"]
    if plan.at_admission and not plan.audit:
        loose = sum(not (pod.gated or pinned_group(pod)) for each in spreads for pod in each.pods)
        notes += [f"pods that were not pinned, and count where they land: {loose}"] if loose else []
    if not off:
        return Condition("True", "AtRatio", "; ".join(["Every workload is at the ratio", *notes]))
    if outside := sum(each.actual[None] for each in off):
        notes.insert(0, f"pods on nodes outside every group: {outside}")
    if any(pod.rules != NO_RULES for each in off for pod in each.pods[:1]):
        notes.append("weights yield to the pods' own affinity and topology spread")
    return Condition(
        "False",
        "OffRatio",
        "; ".join([f"{len(off)} of {len(spreads)} workloads are not at the ratio", *notes]),
    )
