"""When a hold or a wait is over."""

from collections.abc import Iterator
from typing import Any

from moorage.model.cluster import Cluster
from moorage.model.holds import Attempt, Hold
from moorage.model.kinds import HOLDS, WAITS, Kind

FAILURE_GRACE_SECONDS = 1
"""A scheduler can retry a pod before its own cache shows the last failure. That failure then looks
newer than the version filtered, although the pod is about to be bound. This outlasts the binding."""


def ended(cluster: Cluster, now: float) -> Iterator[tuple[Kind[Any], Attempt]]:
    """Those that the watch has shown to be over."""
    for hold in cluster.all(HOLDS).values():
        if cluster.is_settled(hold) or (
            now - hold.at >= FAILURE_GRACE_SECONDS and _has_failed(hold, cluster)
        ):
            yield HOLDS, hold
    for wait in cluster.all(WAITS).values():
        if cluster.is_settled(wait):
            yield WAITS, wait


def overdue(cluster: Cluster, now: float, ttl: float) -> Iterator[tuple[Kind[Any], Attempt]]:
    """Those that expire, provided that the watch is not hiding a change to their pod."""
    for hold in cluster.all(HOLDS).values():
        if now - hold.at >= ttl:
            yield HOLDS, hold
    for wait in cluster.all(WAITS).values():
        if now - wait.at >= ttl and cluster.watched(wait.pod) is None:
            yield WAITS, wait


def _has_failed(hold: Hold, cluster: Cluster) -> bool:
    """A retried pod still carries its old condition, and being woken gives it a new version."""
    pod = cluster.watched(hold.pod)
    return (
        pod is not None
        and pod.is_newer_than(hold.pod)
        and pod.unschedulable not in ("", hold.pod.unschedulable)
    )
