"""NUMA topology and overcommit: the kinds of record, and indexes that spare a policy a scan of all nodes."""

from typing import Any

from moorage.model.kind import Index, Kind
from moorage.model.node import Node
from moorage.model.topology.overcommit import OVERCOMMITTED, OvercommitConfig, is_draining, may_show_more
from moorage.model.topology.report import Report

ANY_RESOURCE = "*"
IRREGULAR = "irregular"


def _enforced(report: Report) -> list[str]:
    return [ANY_RESOURCE] if report.error and report.requires_alignment else report.enforced()


def _overcommitted(node: Node) -> list[str]:
    try:
        draining = [resource for resource in OVERCOMMITTED if is_draining(node, resource)]
        shown = [resource for resource in OVERCOMMITTED if may_show_more(node, resource)]
        return [*shown, *draining, IRREGULAR] if draining else shown
    except ValueError:
        return [IRREGULAR]


REPORTS_ENFORCING = Index[Report](_enforced, many=True)
"""By each resource for which the kubelet may fail a pod. An unreadable report is under `ANY_RESOURCE`."""
REPORTS_ALIGNING = Index[Report](Report.aligned, many=True)
"""By each resource that the kubelet pins, whatever its topology policy."""
REPORTS_PINNING = Index[Report](lambda report: filter(report.pins, OVERCOMMITTED), many=True)
REPORTS_BY_HEARTBEAT = Index[Report](lambda report: report.heartbeat or None)
INVALID_REPORTS = Index[Report](lambda report: True if report.error else None)
OVERCOMMITTED_NODES = Index[Node](_overcommitted, many=True)
"""By resource. A node that is draining, or has an invalid annotation, is under `IRREGULAR` too."""

_BY_NODE = Index[Report](lambda report: report.name, by_node=True)

NODE_REPORTS = Kind(
    "customnoderesources",
    Report,
    (_BY_NODE, REPORTS_ENFORCING, REPORTS_ALIGNING, REPORTS_PINNING, REPORTS_BY_HEARTBEAT, INVALID_REPORTS),
)

# An index belongs to one kind, and both kinds have a record for the same node.
TOPOLOGIES_ENFORCING = Index[Report](_enforced, many=True)
TOPOLOGIES_ALIGNING = Index[Report](Report.aligned, many=True)
INVALID_TOPOLOGIES = Index[Report](INVALID_REPORTS.key)

RESOURCE_TOPOLOGIES = Kind(
    "noderesourcetopologies",
    Report,
    (
        Index[Report](_BY_NODE.key, by_node=True),
        TOPOLOGIES_ENFORCING,
        TOPOLOGIES_ALIGNING,
        INVALID_TOPOLOGIES,
    ),
)

OVERCOMMIT_CONFIGS = Kind("nodeovercommitconfigs", OvercommitConfig)

TOPOLOGY_KINDS: tuple[Kind[Any], ...] = (NODE_REPORTS, RESOURCE_TOPOLOGIES, OVERCOMMIT_CONFIGS)
