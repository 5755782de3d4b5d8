"""NUMA topology and overcommit: the kinds of record, and indexes that spare a policy a scan of all nodes."""

from collections import deque

from moorage.cluster.kind import Index, Kind
from moorage.cluster.kinds import NODES, PODS
from moorage.cluster.node import Node
from moorage.cluster.pod import Pod
from moorage.cluster.real_size import OVERCOMMITTED
from moorage.cluster.state import Cluster, Tracker
from moorage.features.topology.overcommit_records import OvercommitConfig, is_draining, may_show_more
from moorage.features.topology.report import Report

ANY_RESOURCE = "*"
IRREGULAR = "irregular"
REMEMBERED_FAILURES = 1000


def _enforced(report: Report) -> list[str]:
    return [ANY_RESOURCE] if report.error and report.requires_alignment else report.enforced()


def _overcommitted(node: Node) -> list[str]:
    try:
        draining = [resource for resource in OVERCOMMITTED if is_draining(node, resource)]
        shown = [resource for resource in OVERCOMMITTED if may_show_more(node, resource)]
        return [*shown, *draining, IRREGULAR] if draining else shown
    except ValueError:
        return [IRREGULAR]


NODE_REPORTS = Kind("customnoderesources", Report, per_node=True)


RESOURCE_TOPOLOGIES = Kind("noderesourcetopologies", Report, per_node=True)

OVERCOMMIT_CONFIGS = Kind("nodeovercommitconfigs", OvercommitConfig)


REPORTS_ENFORCING = Index(NODE_REPORTS, _enforced, many=True)
"""Reports by each resource for which the kubelet may fail a pod. Unreadable ones are under `ANY_RESOURCE`."""
REPORTS_ALIGNING = Index(NODE_REPORTS, Report.aligned, many=True)
"""Reports by each resource that the kubelet pins, whatever its topology policy."""
REPORTS_PINNING = Index(NODE_REPORTS, lambda report: filter(report.pins, OVERCOMMITTED), many=True)
REPORTS_BY_HEARTBEAT = Index(NODE_REPORTS, lambda report: report.heartbeat or None)
INVALID_REPORTS = Index(NODE_REPORTS, lambda report: True if report.error else None)
OVERCOMMITTED_NODES = Index(NODES, _overcommitted, many=True)
"""Nodes by overcommitted resource. One that drains or has a bad annotation is under `IRREGULAR` too."""
TOPOLOGIES_ENFORCING = Index(RESOURCE_TOPOLOGIES, _enforced, many=True)
TOPOLOGIES_ALIGNING = Index(RESOURCE_TOPOLOGIES, Report.aligned, many=True)
INVALID_TOPOLOGIES = Index(RESOURCE_TOPOLOGIES, INVALID_REPORTS.key)


FAILED_PODS = Index(PODS, lambda pod: pod.reason if pod.phase == "Failed" and pod.node else None)
"""The pods that their node has failed, by reason."""


class DeletedFailures(Tracker):
    """The pods that their node had failed before they were deleted, as a StatefulSet's are at once."""

    kinds = (PODS,)

    def __init__(self) -> None:
        self.pods: deque[Pod] = deque(maxlen=REMEMBERED_FAILURES)

    def changed(self, old: Pod | None, new: Pod | None, cluster: Cluster) -> None:
        if old and old.phase == "Failed" and old.node and old.reason and (new is None or new.uid != old.uid):
            self.pods.append(old)
