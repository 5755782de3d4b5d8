"""Checks that the gateway and the cluster can be read, and that the CRDs are there."""

from moorage.cluster.kinds import PODS
from moorage.features.registry import RESOURCES
from moorage.framework.views.findings import Finding, Level, NoEvidenceError, or_ok, some
from moorage_cli.doctor.evidence import Evidence


def check_gateway(evidence: Evidence) -> list[Finding]:
    gateway = evidence.gateway_or_cause
    if isinstance(gateway, str):
        fix = "Start Moorage, or give its address with --url. Outside the cluster, use kubectl port-forward."
        return [Finding(Level.ERROR, gateway, fix)]
    if gateway.problem:
        fix = "Start what the cause names: a worker, Redis or the watcher. Its /readyz and log say more."
        return [Finding(Level.ERROR, f"The gateway is not ready: {gateway.problem}", fix)]
    return [Finding(Level.OK, f"Ready at {evidence.url}, and so is each kind of worker.")]


def check_cluster(evidence: Evidence) -> list[Finding]:
    listing = evidence.listing_or_cause
    if isinstance(listing, str):
        if not evidence.has_kubeconfig:
            raise NoEvidenceError("There is no kubeconfig.", "Pass --kubeconfig, or set KUBECONFIG.")
        fix = "See whether kubectl reaches the cluster with the same kubeconfig."
        return [Finding(Level.ERROR, f"Cannot read the cluster: {listing}", fix)]
    if listing.unread:
        kinds, cause = some(kind.name for kind in listing.unread), min(listing.unread.values())
        fix = "Use credentials that may list these in all namespaces."
        return [Finding(Level.WARNING, f"Could not list {kinds}: {cause}", fix)]
    nodes, pods = len(listing.cluster.nodes), len(listing.cluster.all(PODS))
    return [Finding(Level.OK, f"Read {nodes} nodes and {pods} pods.")]


def check_crds(evidence: Evidence) -> list[Finding]:
    own = [kind for kind, resource in RESOURCES.items() if resource.group == "moorage.dev"]
    evidence.cluster(*own)
    absent, findings = evidence.listing.absent, []
    if missing := [RESOURCES[kind].kind for kind in own if kind in absent]:
        fix = "moorage crds | kubectl apply -f -"
        findings.append(Finding(Level.ERROR, f"Moorage's CRDs are missing: {some(missing)}.", fix))
    return or_ok(findings, "Moorage's CRDs are installed.")
