"""The status of spread policies and node groups. Pure."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from moorage.model.cluster import Cluster
from moorage.model.kinds import NODE_GROUPS
from moorage.policies.spread.plan import Members, Plan
from moorage.policies.spread.survey import Standing, groups_by_node

MOST_WORKLOADS = 100
"""Listed in one status, unbalanced ones first. The totals cover all."""


def policy_status(
    plan: Plan, standings: Sequence[Standing], cluster: Cluster, *, exempt: bool
) -> dict[str, Any]:
    nodes = Counter(groups_by_node(plan, cluster).values())
    groups = [
        {
            "name": share.name,
            "wanted": sum(each.wanted[share.name] for each in standings),
            "actual": sum(each.actual[share.name] for each in standings),
            "nodes": nodes[share.name],
        }
        for share in plan.shares
    ]
    listed = sorted(standings, key=lambda each: (each.balanced, each.cohort.kind, each.cohort.name))
    conditions = {"Ready": _ready(plan, nodes, exempt), "Balanced": _balanced(plan, listed)}
    return {
        "observedGeneration": plan.policy.generation,
        "conditions": [
            {
                "type": name,
                "status": status,
                "reason": reason,
                "message": message,
                "observedGeneration": plan.policy.generation,
            }
            for name, (status, reason, message) in conditions.items()
        ],
        "summary": ", ".join(f"{group['name']} {group['actual']}/{group['wanted']}" for group in groups),
        "groups": groups,
        "workloads": [_workload(each) for each in listed[:MOST_WORKLOADS]],
    }


def contained_nodes(cluster: Cluster) -> Mapping[str, list[str]]:
    """By NodeGroup key."""
    members = {key: Members.of(group) for key, group in cluster.all(NODE_GROUPS).items()}
    return {
        key: sorted(name for name, node in cluster.nodes.items() if each.include(name, node.labels))
        for key, each in members.items()
    }


def _workload(standing: Standing) -> dict[str, Any]:
    return {
        "kind": standing.cohort.kind,
        "name": standing.cohort.name,
        "replicas": standing.replicas,
        "groups": [
            {"name": name, "wanted": wanted, "actual": standing.actual[name]}
            for name, wanted in standing.wanted.items()
        ],
    }


def _ready(plan: Plan, nodes: Mapping[str | None, int], exempt: bool) -> tuple[str, str, str]:
    if plan.error:
        return "False", "Invalid", plan.error
    if exempt:
        return "False", "ExemptNamespace", "Moorage passes every pod of this namespace; see exemptNamespaces"
    empty = [share.name for share in plan.shares if not nodes.get(share.name)]
    note = f"; no node is in {', '.join(empty)}" if empty else ""
    if plan.audit:
        return "True", "Auditing", f"The policy is valid, and changes nothing{note}"
    return "True", "Enforcing", f"The policy is valid and enforced{note}"


def _balanced(plan: Plan, standings: Sequence[Standing]) -> tuple[str, str, str]:
    if plan.error:
        return "Unknown", "Invalid", "The policy is invalid"
    if not standings:
        return "True", "NoPods", "No pod is selected, or another policy comes first for all that are"
    off = [each for each in standings if not each.balanced]
    if not off:
        return "True", "AtRatio", "Every workload is at the ratio"
    outside = sum(each.actual[None] for each in off)
    note = f"; pods on nodes outside every group: {outside}" if outside else ""
    return "False", "OffRatio", f"{len(off)} of {len(standings)} workloads are not at the ratio{note}"
