"""What Moorage's services need from the API server, and whether they have it."""

from collections.abc import Iterator
from typing import NamedTuple

from moorage.features.spread.records import NODE_GROUPS, PROPAGATION_POLICIES, SPREAD_POLICIES
from moorage.features.storage.records import CAPACITIES, REPORTS
from moorage.features.topology.kinds import OVERCOMMIT_CONFIGS
from moorage.framework.views.findings import Finding, Level, NoEvidenceError, or_ok, some
from moorage.kube.resources import RESOURCES
from moorage_cli.doctor.evidence import Evidence, Listing


class Permission(NamedTuple):
    verb: str
    resource: str
    subresource: str = ""
    group: str = ""

    def __str__(self) -> str:
        resource = ".".join(filter(None, (self.resource, self.group)))
        return f"{self.verb} {'/'.join(filter(None, (resource, self.subresource)))}"


def needs(listing: Listing) -> dict[str, list[Permission]]:
    """By service. The watcher needs its rights even for a kind that is not installed."""
    reading = [
        Permission(verb, kind.name, group=resource.group)
        for kind, resource in RESOURCES.items()
        for verb in ("list", "watch")
    ]
    return {"watcher": [*reading, Permission("get", "pods")], "controller": list(_writing(listing))}


def _writing(listing: Listing) -> Iterator[Permission]:
    """Only for the features that the cluster uses."""
    cluster = listing.cluster
    yield Permission("patch", "pods")
    yield Permission("create", "events")
    for kind, resource in RESOURCES.items():
        is_upstream_policy = kind in (NODE_GROUPS, PROPAGATION_POLICIES, OVERCOMMIT_CONFIGS)
        if (is_upstream_policy or resource.group == "moorage.dev") and cluster.all(kind):
            yield from (Permission(verb, kind.name, "status", resource.group) for verb in ("get", "patch"))
    if any(policy.rebalance for policy in cluster.all(SPREAD_POLICIES).values()):
        yield Permission("create", "pods", "eviction")
    if len(cluster.all(REPORTS)) + len(cluster.all(CAPACITIES)):
        yield Permission("patch", "persistentvolumeclaims")
    if cluster.all(OVERCOMMIT_CONFIGS):
        yield Permission("patch", "nodes", "status")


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
