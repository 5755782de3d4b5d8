"""The queue-policy worker's loop. Each replica runs it, and the transaction makes them agree."""

import time
from dataclasses import dataclass, field
from itertools import islice
from typing import NoReturn

import structlog
from prometheus_client import Counter

from moorage.cluster.grant import GrantChange
from moorage.cluster.state import Cluster
from moorage.features.queues.admission.changes import changes
from moorage.features.queues.admission.line import Line
from moorage.features.queues.metrics import OBJECTIONS
from moorage.features.queues.records import QUEUE_POLICIES
from moorage.features.queues.selection.coverage import selecting_policies
from moorage.features.queues.selection.records import ADMITTED_PODS, RESERVATIONS
from moorage.framework.config import Config
from moorage.framework.engine import Engine
from moorage.framework.holds import HOLDS, PINS
from moorage.store.client import MAX_CHANGES
from moorage.store.decisions import DecisionLog
from moorage.store.pacing import repeat
from moorage.store.transaction import Transactions, Write

log = structlog.get_logger()

PAUSE_SECONDS = 0.02

JOBS = Counter("moorage_queue_jobs", "Selected jobs that were admitted, or had to give way.", ["result"])


async def admit_jobs(transactions: Transactions, engine: Engine) -> NoReturn:
    replica = transactions.replica

    async def once() -> None:
        if not replica.outage() and (
            selecting_policies(replica.cluster) or replica.cluster.all(RESERVATIONS)
        ):
            attempt = _Pass(engine.config, time.time_ns() // 1000)
            if await transactions.transact(attempt.stamp, attempt.decide, lambda _: False):
                attempt.report(replica.decisions)

    await repeat(replica, once, PAUSE_SECONDS, rest_factor=1)


@dataclass
class _Pass:
    config: Config
    stamp: int
    _line: Line | None = None
    _changes: list[GrantChange] = field(default_factory=list)
    _basis: object = None

    def decide(self, cluster: Cluster) -> bool | Write[bool]:
        """Any hold makes the write conflict, so a pass that began anew each time could starve in a burst."""
        if self._basis != self._basis_in(cluster):
            self._line = Line(cluster, self.config, time.time())
            self._changes = list(islice(changes(self._line, cluster, self.stamp), MAX_CHANGES))
            self._basis = self._basis_in(cluster)
        return Write(True, self._changes) if self._changes else False

    def _basis_in(self, cluster: Cluster) -> object:
        """What could make the changes wrong: another replica's, or a move of a pod that they concern."""
        admitted = cluster.all(ADMITTED_PODS)
        altered = (
            admitted[key] for kind, key, _ in self._changes if kind is ADMITTED_PODS and key in admitted
        )
        moves = [
            (each.uid in cluster.all(HOLDS), each.uid in cluster.all(PINS), cluster.pod(each.pod, each.uid))
            for each in altered
        ]
        return cluster, cluster.version(RESERVATIONS, ADMITTED_PODS, QUEUE_POLICIES), moves

    def report(self, decisions: DecisionLog) -> None:
        assert self._line is not None
        for key in (key for kind, key, written in self._changes if kind is RESERVATIONS and written):
            decision = self._line.decisions[key]
            job, was, now = decision.job, decision.job.reservation, decision.reservation
            assert now is not None
            if now.admitted_at and not (was and was.admitted_at):
                JOBS.labels("admitted").inc()
                decisions.note("admit", job.title, "admitted")
                for why in self._line.accounts.audit(job):
                    OBJECTIONS.labels("admit", why.reason, "Audit").inc()
                    log.info("objects to a job", job=job.title, mode="Audit", why=str(why))
            if was and was.gave_way_at != now.gave_way_at:
                JOBS.labels("gave-way").inc()
            if decision.held and now.reason != (was.reason if was else ""):
                OBJECTIONS.labels("admit", now.reason, "Enforce").inc()
                decisions.note("admit", job.title, str(decision.held))
