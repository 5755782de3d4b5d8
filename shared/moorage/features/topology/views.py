"""What `state`, the console and `doctor` show of NUMA zones and agents."""

from collections.abc import Iterator

from moorage.cluster.state import Cluster
from moorage.features.topology.kinds import NODE_REPORTS
from moorage.features.topology.numa.ledger import current_ledger
from moorage.features.topology.numa.settings import NumaSettings
from moorage.framework.engine import Engine
from moorage.framework.policy import NodeView
from moorage.framework.views.findings import Finding, Inspection, Level, or_ok, some
from moorage.framework.views.tables import Row, Table, fullest_node_first, gauge


def _numa(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    for node in list(cluster.nodes.values()):
        if ledger := current_ledger(NodeView(node, cluster)):
            for zone, free in zip(ledger.report.zones, ledger.likely.free, strict=False):
                for resource, left in zip(ledger.machine.resources, free, strict=True):
                    size = zone.allocatable.get(resource, 0)
                    about = {
                        "node": node.name,
                        "policy": ledger.report.policy,
                        "zone": zone.id,
                        "resource": resource,
                    }
                    yield about | {
                        "pinned": gauge(size - left, size, resource),
                        "unreported": ledger.unreported_pods,
                    }


NUMA_TABLE = Table("numa", "NUMA zones", "No node reports NUMA zones.", _numa, fullest_node_first)


def check_agents(found: Inspection) -> list[Finding]:
    cluster, settings = found.cluster, found.config.section(NumaSettings)
    reports = [each for each in cluster.all(NODE_REPORTS).values() if each.name in cluster.nodes]
    findings = []
    if stale := [each.name for each in reports if 0 < each.heartbeat < found.now - settings.stale_after]:
        level = Level.ERROR if settings.when_stale == "reject" else Level.WARNING
        message = f"Stale: no heartbeat for over {settings.stale_after:g}s from the agent on {some(stale)}."
        fix = "See that the agent runs there, and read its log. If it is gone for good, delete its report."
        findings.append(Finding(level, message, fix))
    if failing := {each.name: each.reporter_error for each in reports if each.reporter_error}:
        message = f"The agent cannot read {some(failing)}: {failing[min(failing)]}"
        fix = "See that its pod mounts the kubelet's directories and may reach the kubelet."
        findings.append(Finding(Level.WARNING, message, fix))
    alive = sum(each.heartbeat > 0 for each in reports)
    return or_ok(findings, f"All {alive} agents are current." if alive else "No node has Moorage's agent.")
