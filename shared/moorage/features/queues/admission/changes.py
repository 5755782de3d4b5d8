"""Turns a pass's decisions into writes to Redis."""

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.cluster.grant import GrantChange
from moorage.cluster.state import Cluster
from moorage.features.queues.admission.line import Line
from moorage.features.queues.selection.records import ADMITTED_PODS, RESERVATIONS, AdmittedPod


def changes(line: Line, cluster: Cluster, stamp: int) -> Iterator[GrantChange]:
    """In an order that is safe to cut anywhere: pods lose their admission first, and gain it last."""
    admitted = cluster.all(ADMITTED_PODS)
    kept = {uid for decision in line.decisions.values() for uid in decision.affinities}
    yield from ((ADMITTED_PODS, uid, None) for uid in admitted if uid not in kept)
    for key, decision in line.decisions.items():
        if decision.reservation != decision.job.reservation:
            yield RESERVATIONS, key, decision.reservation and replace(decision.reservation, stamp=stamp)
        for pod in decision.job.pods:
            affinity, last = decision.affinities.get(pod.uid), admitted.get(pod.uid)
            if affinity is not None and (last is None or (last.job, last.affinity) != (key, affinity)):
                yield ADMITTED_PODS, pod.uid, AdmittedPod(stamp, pod.key, pod.uid, key, affinity)
