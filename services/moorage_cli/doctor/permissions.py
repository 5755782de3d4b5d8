"""What Moorage's services need from the API server, and whether they have it."""

from moorage.features.registry import FEATURES
from moorage.framework.views.findings import Finding, Level, NoEvidenceError, or_ok, some
from moorage.kube.permission import Permission
from moorage_cli.doctor.evidence import Evidence, Listing


def needs(listing: Listing) -> dict[str, list[Permission]]:
    """Each service's permissions, less those for features that the cluster does not use."""
    return {
        service: [each for each in permissions if each.is_needed(listing.cluster)]
        for service, permissions in FEATURES.permissions.items()
    }


def check_permissions(evidence: Evidence) -> list[Finding]:
    access = evidence.listing.access
    if isinstance(access, str):
        raise NoEvidenceError(
            f"Could not review Moorage's permissions: {access}",
            "Use credentials that may list pods and create subjectaccessreviews.",
        )
    findings = []
    for each in access:
        if each.denied and each.account:
            message = f"The {each.service} ({each.account}) may not {some(each.denied)}."
            findings.append(Finding(Level.ERROR, message, "Add these to its ClusterRole."))
        elif each.denied:
            message = f"The {each.service} has no pod here, and your credentials may not {some(each.denied)}."
            findings.append(Finding(Level.WARNING, message, "If it runs with them, add these to their role."))
    judged = ", ".join(sorted({each.account or "your credentials" for each in access}))
    return or_ok(findings, f"The watcher and the controller have what they need (judged by {judged}).")
