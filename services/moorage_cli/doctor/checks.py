"""Every check, in the order of the report."""

from collections.abc import Callable
from functools import partial

from moorage.features.registry import FEATURES
from moorage.framework.views.findings import Check, Finding, Inspection, Level, NoEvidenceError
from moorage_cli.doctor import gates, permissions, policies, reach, scheduler, timeouts, volcano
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
    "gates": gates.check_gates,
    "crds": reach.check_crds,
    "permissions": permissions.check_permissions,
    "policies": policies.check_policies,
    "waiting": policies.check_waiting,
    "autoscalers": policies.check_autoscalers,
}
_OF_THE_EXTENDER = (
    "gateway",
    "calls",
    "node-cache",
    "sampling",
    "timeouts",
    "scheduler-config",
    "volcano",
    "autoscalers",
)


def examine(evidence: Evidence) -> dict[str, list[Finding]]:
    """At least one finding for each check. The features' checks join those of the same name."""
    needless = _OF_THE_EXTENDER if evidence.has_no_extender else ()
    checks = [(name, check) for name, check in CHECKS.items() if name not in needless]
    checks += [(each.name, partial(_run, each)) for feature in FEATURES.all for each in feature.checks]
    found: dict[str, dict[Finding, None]] = {}
    for name, check in checks:
        try:
            findings = check(evidence)
        except NoEvidenceError as error:
            findings = [error.finding]
        found.setdefault(name, {}).update(dict.fromkeys(findings))
    return {
        name: [each for each in every if each.level is not Level.OK] or list(every)
        for name, every in found.items()
    }


def _run(check: Check, evidence: Evidence) -> list[Finding]:
    cluster = evidence.cluster(*check.needs)
    return list(check.run(Inspection(cluster, evidence.listing.absent, evidence.config, evidence.now)))
