"""Logs and counts what the filter decided, and what audited policies would have."""

import time
from collections.abc import Mapping, Set

import structlog
from prometheus_client import Counter

from moorage.engine.case import Case, Fit
from moorage.engine.verdict import Verdict, assess
from moorage.model.pod import Pod

log = structlog.get_logger()

REJECTIONS = Counter("moorage_rejections", "Filter calls in which a node was rejected.", ["policy", "reason"])
AUDITED = Counter(
    "moorage_audit_rejections",
    "Filter calls in which an audited policy would have rejected a node.",
    ["policy", "reason"],
)


def report(pod: Pod, verdict: Verdict) -> None:
    reasons = count_rejections(verdict.fit, REJECTIONS)
    if verdict.fit.nodes:
        log.debug(
            "offered nodes", pod=pod.key, nodes=len(verdict.fit.nodes), pools=verdict.pools, rejected=reasons
        )
    else:
        log.info("pod has to wait", pod=pod.key, obstacle=verdict.obstacle, rejected=reasons)


def report_audits(audits: Mapping[str, Case], candidates: Set[str]) -> None:
    for policy, case in audits.items():
        fit = assess(case, candidates, time.time()).fit
        if reasons := count_rejections(fit, AUDITED):
            log.info(
                "audit: would have rejected nodes",
                pod=case.pod.key,
                policy=policy,
                left=len(fit.nodes),
                rejected=reasons,
            )


def count_rejections(fit: Fit, counter: Counter) -> dict[str, int]:
    for policy, rejection in fit.rejected:
        # What follows a colon names an object, and would make the label unbounded.
        counter.labels(policy, rejection.reason.partition(": ")[0]).inc()
    return {rejection.reason: len(nodes) for (_, rejection), nodes in fit.rejected.items()}
