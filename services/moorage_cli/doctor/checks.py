"""Every check, in the order of the report."""

from collections.abc import Callable

from moorage.framework.views.findings import Finding, NoEvidenceError
from moorage_cli.doctor import permissions, policies, reach, scheduler, timeouts, volcano
from moorage_cli.doctor.evidence import Evidence

CHECKS: dict[str, Callable[[Evidence], list[Finding]]] = {
    "gateway": reach.check_gateway,
    "cluster": reach.check_cluster,
    "calls": scheduler.check_calls,
    "node-cache": scheduler.check_node_cache,
    "sampling": scheduler.check_sampling,
    "timeouts": timeouts.check_timeouts,
    "scheduler-config": scheduler.check_scheduler_file,
    "volcano": volcano.check_volcano,
    "crds": reach.check_crds,
    "permissions": permissions.check_permissions,
    "agents": policies.check_agents,
    "policies": policies.check_policies,
    "autoscalers": policies.check_autoscalers,
}


def examine(evidence: Evidence) -> dict[str, list[Finding]]:
    """At least one finding for each check."""
    findings = {}
    for name, check in CHECKS.items():
        try:
            findings[name] = check(evidence)
        except NoEvidenceError as error:
            findings[name] = [error.finding]
    return findings
