"""Checks that calls end well, and before their scheduler gives up on them."""

from collections.abc import Collection, Iterator

from moorage.framework.views.findings import Finding, Level, NoEvidenceError, or_ok
from moorage_cli.doctor.evidence import Evidence
from moorage_cli.doctor.gateway import GatewayStatus
from moorage_cli.doctor.scheduler import NO_CALL_YET
from moorage_cli.doctor.scheduler_file import DEFAULT_TIMEOUT_SECONDS, FILTER_ROUTES, OTHER_ROUTES
from moorage_cli.doctor.volcano import VOLCANO_ROUTES, volcano_timeout
from moorage_gateway.service import SLACK_SECONDS

KUBE_ROUTES = (*FILTER_ROUTES, *OTHER_ROUTES)


def check_timeouts(evidence: Evidence) -> list[Finding]:
    extender = evidence.extender
    timeout = extender.timeout if extender else DEFAULT_TIMEOUT_SECONDS
    findings = list(_too_short(timeout, evidence.config.holds.max_wait))
    if findings and isinstance(evidence.gateway_or_cause, str):
        return findings
    gateway = evidence.gateway
    findings += _bad_calls(gateway, "kube-scheduler", KUBE_ROUTES, timeout)
    findings += _bad_calls(gateway, "Volcano", VOLCANO_ROUTES, volcano_timeout(evidence))
    calls = gateway.calls((*KUBE_ROUTES, *VOLCANO_ROUTES))
    if not (findings or calls or extender):
        raise NoEvidenceError(*NO_CALL_YET)
    assumed = "" if extender else ", if httpTimeout is the default"
    return or_ok(findings, f"None of {calls} calls has failed or timed out{assumed}.")


def _too_short(timeout: float, max_wait: float) -> Iterator[Finding]:
    fix = f"Set httpTimeout: {DEFAULT_TIMEOUT_SECONDS}s in Moorage's entry under extenders."
    if timeout <= max_wait:
        message = f"httpTimeout is {timeout:g}s, but in a burst a call waits up to {max_wait:g}s for holds."
        yield Finding(Level.ERROR, message, fix)
    elif timeout <= (failover := max_wait + SLACK_SECONDS):
        message = f"httpTimeout is {timeout:g}s, but the gateway leaves a stalled worker after {failover:g}s."
        yield Finding(Level.WARNING, message, fix)


def _bad_calls(
    gateway: GatewayStatus, caller: str, routes: Collection[str], timeout: float
) -> Iterator[Finding]:
    share = f"of {caller}'s {gateway.calls(routes)} calls"
    if slow := gateway.calls_slower_than(timeout, routes):
        message = f"{slow} {share} took over {timeout:g}s. If Moorage is ignorable, such pods go unchecked."
        yield Finding(Level.WARNING, message, "Give the gateway and workers more CPU, or raise httpTimeout.")
    if failed := gateway.calls(routes, failed=True):
        fix = "The gateway's log has each cause, under `refused a call`."
        yield Finding(Level.WARNING, f"{failed} {share} have failed since the gateway started.", fix)
