"""Logs and counts what the filter decided, and what audited policies would have."""

import time
from collections.abc import Iterator, Mapping, Set

import structlog
from prometheus_client import Counter
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from moorage.features.registry import FEATURES
from moorage.framework.attempt import SchedulingAttempt
from moorage.framework.holds import WAITS, Obstacle
from moorage.framework.pipeline import assess
from moorage.framework.result import FilterResult
from moorage.store.decisions import DecisionLog
from moorage.store.replica import Replica

log = structlog.get_logger()

REJECTIONS = Counter("moorage_rejections", "Filter calls in which a node was rejected.", ["policy", "reason"])
AUDITED = Counter(
    "moorage_audit_rejections",
    "Filter calls in which an audited policy would have rejected a node.",
    ["policy", "reason"],
)


def report(attempt: SchedulingAttempt, result: FilterResult, decisions: DecisionLog) -> None:
    pod, reasons, offered = attempt.pod, count_rejections(result, REJECTIONS), len(result.nodes)
    if offered:
        log.debug("offered nodes", pod=pod.key, nodes=offered, groups=result.groups, rejected=reasons)
    else:
        is_news = attempt.wait is None or attempt.wait.obstacle is not result.obstacle
        (log.info if is_news else log.debug)(
            "pod has to wait", pod=pod.key, obstacle=result.obstacle, rejected=reasons
        )
    decisions.note(
        "filter",
        pod.key,
        f"offered {offered}" if offered else f"waits: {result.obstacle or 'outage'}",
        reasons,
    )


class Waiting(Collector):
    def __init__(self, replica: Replica) -> None:
        self._replica = replica

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauge = GaugeMetricFamily(
            "moorage_waiting_pods", "Pods that Moorage turned away.", labels=["obstacle"]
        )
        obstacles = [wait.obstacle for wait in self._replica.cluster.all(WAITS).values()]
        for obstacle in Obstacle:
            gauge.add_metric([obstacle], obstacles.count(obstacle))
        yield gauge


def report_audits(
    audits: Mapping[str, SchedulingAttempt], candidates: Set[str], decisions: DecisionLog
) -> None:
    for policy, attempt in audits.items():
        result, pod = assess(attempt, candidates, time.time()), attempt.pod
        if reasons := count_rejections(result, AUDITED):
            objects, left = FEATURES.catalog.auditing(policy, pod, attempt.cluster), len(result.nodes)
            log.info(
                "audit: would have rejected nodes",
                pod=pod.key,
                policy=policy,
                objects=objects,
                left=left,
                rejected=reasons,
            )
            outcome = f"{' and '.join(objects) or policy} would leave {'some nodes' if left else 'no node'}"
            decisions.note("audit", pod.key, outcome, reasons)


def count_rejections(result: FilterResult, counter: Counter) -> dict[str, int]:
    for policy, rejection in result.rejected:
        # What follows a colon names an object, and would make the label unbounded.
        counter.labels(policy, rejection.reason.partition(": ")[0]).inc()
    return result.tally()
