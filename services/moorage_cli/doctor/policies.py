"""Checks of the objects that Moorage acts on: policies, and the agents' reports."""

from moorage.cluster.kinds import NODES, PODS
from moorage.cluster.policy_object import PolicyObject
from moorage.cluster.state import Cluster
from moorage.features.registry import FEATURES, RESOURCES
from moorage.framework.views.findings import Finding, Level, or_ok, some
from moorage_cli.doctor.evidence import Evidence

_CHECKED_KINDS = [kind for kind in RESOURCES if issubclass(kind.type, PolicyObject)]
_AUTOSCALERS = ("cluster-autoscaler", "karpenter")
_MAX_FINDINGS = 20


def invalid_objects(cluster: Cluster) -> list[tuple[str, str]]:
    """The title of each policy or topology report that Moorage cannot apply, with the cause."""
    errors = {
        f"{RESOURCES[kind].kind} {key}": each.error
        for kind in _CHECKED_KINDS
        for key, each in cluster.all(kind).items()
        if each.error
    }
    for feature in FEATURES.all:
        errors |= feature.invalid(cluster)
    return sorted(errors.items())


def check_policies(evidence: Evidence) -> list[Finding]:
    cluster = evidence.cluster(NODES, *_CHECKED_KINDS)
    invalid = invalid_objects(cluster)
    fix = "Correct or delete it. Until then, the pods that it concerns may wait."
    findings = [
        Finding(Level.ERROR, f"{title} is invalid: {error}", fix) for title, error in invalid[:_MAX_FINDINGS]
    ]
    if rest := invalid[_MAX_FINDINGS:]:
        findings.append(Finding(Level.ERROR, f"Invalid too: {some(title for title, _ in rest)}.", fix))
    return or_ok(findings, "No policy or topology report is invalid.")


def check_autoscalers(evidence: Evidence) -> list[Finding]:
    pods = evidence.known_cluster.all(PODS).values()
    found = [name for name in _AUTOSCALERS if any(name in pod.name and pod.active for pod in pods)]
    message = (
        f"{f'This cluster runs {some(found)}. ' if found else ''}Node autoscalers do not see an extender's "
        "rejections, so a pod that waits for a full group may trigger no scale-up."
    )
    fix = (
        "Run low-priority placeholder pods with the group's node selector, give its node pool a minimum "
        "size, set whenFull: Overflow, or use enforceAt: Admission."
    )
    return [Finding(Level.WARNING if found else Level.NOTE, message, fix)]
