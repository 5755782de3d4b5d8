"""Checks that pods which a policy wants gated reach the webhook, and do not stay gated."""

from moorage.cluster.kinds import GATED_PODS, PODS
from moorage.cluster.timestamp import unix_time
from moorage.features.registry import FEATURES
from moorage.framework.gates.pods import waits_for_kueue
from moorage.framework.views.findings import Finding, Level, NoEvidenceError, or_ok, some
from moorage_cli.doctor.evidence import Evidence


def check_gates(evidence: Evidence) -> list[Finding]:
    cluster, findings = evidence.cluster(PODS), []
    since = evidence.now - evidence.config.admission.deadline
    waiting = (pod for pod in cluster.find(GATED_PODS) if pod.gated and not waits_for_kueue(pod))
    if overdue := [pod.key for pod in waiting if unix_time(pod.created) < since]:
        fix = "`moorage explain` says why. If Moorage is gone, `moorage release` lifts its gate."
        findings.append(
            Finding(Level.WARNING, f"Gated for longer than admission.deadline: {some(overdue)}.", fix)
        )
    if not any(any(gating.scopes(cluster)) for gating in FEATURES.gatings):
        return or_ok(findings, "No policy gates pods.")
    entries = evidence.listing.gate_entries
    if isinstance(entries, str):
        fix = "Use credentials that may list mutatingwebhookconfigurations."
        raise NoEvidenceError(f"Could not look for the webhook: {entries}", fix)
    if not entries:
        message = "A policy has enforceAt: Admission, but no webhook gates pods, so it has no effect."
        fix = "Set gates.enabled in the chart, or pass --register-webhook to `moorage up`."
        findings.append(Finding(Level.ERROR, message, fix))
    elif evidence.count_pods("controller") and not evidence.count_pods("webhook", ready=True):
        findings.append(Finding(Level.ERROR, "The webhook has no ready pod.", "Look at its Deployment."))
    return or_ok(findings, "The webhook is registered for the policies that gate pods.")
