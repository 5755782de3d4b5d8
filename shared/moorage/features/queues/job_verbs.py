"""The verbs on jobs and queues."""

import time
from collections.abc import Callable
from functools import partial

import structlog
from msgspec.structs import replace

from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.features.queues.admission.vote import awaits_its_turn
from moorage.features.queues.jobs import Job
from moorage.features.queues.metrics import OBJECTIONS
from moorage.features.queues.records import ADMISSIONS, Admission
from moorage.features.queues.settings import QueueSettings
from moorage.features.queues.usage import JobAccounting
from moorage.features.queues.votes import (
    admitting_limits,
    broken_limit,
    exhausted,
    is_admitted,
    must_give_way,
    objection,
)
from moorage.framework.config import Config
from moorage.framework.volcano.cycle import live_holds
from moorage.protocol import JobRequest, QueueRequest, Vote
from moorage.store.transaction import Transactions, Write

log = structlog.get_logger()

GIVES_WAY = Rejection("another plugin refused the job, so others have their turn first")


class JobVerbs:
    def __init__(
        self, transactions: Transactions, config: Config, clock: Callable[[], float] = time.time
    ) -> None:
        self._transactions = transactions
        self._replica = transactions.replica
        self._config = config
        self._clock = clock
        self._accounting = JobAccounting(enqueued_for=config.section(QueueSettings).start_timeout)

    async def admit(self, request: JobRequest) -> Vote:
        def decide(cluster: Cluster) -> Vote | Write[Vote]:
            job, holds = Job.of(request.group, cluster), live_holds(cluster, request.group.key)
            against = objection(job, holds, cluster, self._accounting)
            against = against or awaits_its_turn(request.group, cluster)
            if request.dry_run:
                return Vote(str(against or ""))
            _note("admit", request, objection(job, holds, cluster, self._accounting, audit=True), "Audit")
            if not against and must_give_way(job, holds, cluster, self._accounting):
                against = GIVES_WAY
            rules = admitting_limits(job, cluster)
            if against or is_admitted(job, cluster):
                return _note("admit", request, against)
            now = self._clock()
            expires, lapses = (
                now + self._config.holds.ttl,
                now + self._config.section(QueueSettings).start_timeout,
            )
            group = replace(job.group, labels=job.labels)
            admission = Admission(request.stamp, group, expires, lapses, rules)
            return Write(Vote(), [(ADMISSIONS, job.group.key, admission)], unchecked=Vote)

        vote = await self._transactions.transact(request.stamp, decide, partial(_note, "admit", request))
        if not request.dry_run and (
            vote.objection or request.group.key in self._replica.cluster.all(ADMISSIONS)
        ):
            self._replica.decisions.note("enqueue", request.group.key, vote.objection or "admitted")
        return vote

    async def enqueued(self, request: JobRequest) -> Vote:
        """Volcano's word that the admission took effect, which spares it the early expiry."""

        def decide(cluster: Cluster) -> Vote | Write[Vote]:
            known = cluster.all(ADMISSIONS).get(request.group.key)
            if (
                request.dry_run
                or known is None
                or not known.group.is_same(request.group)
                or known.expires == known.lapses
            ):
                return Vote()
            confirmed = replace(known, stamp=request.stamp, expires=known.lapses)
            return Write(Vote(), [(ADMISSIONS, known.group.key, confirmed)])

        await self._replica.catch_up()  # Another replica may have made the admission a moment ago.
        return await self._transactions.transact(request.stamp, decide, lambda why: Vote(why.reason))

    async def ready(self, request: JobRequest) -> Vote:
        def check(*, audit: bool = False) -> Rejection | None:
            cluster = self._replica.cluster
            job, holds = Job.of(request.group, cluster), live_holds(cluster, request.group.key)
            return broken_limit(job, request.tentative, holds, cluster, audit=audit)

        _note("ready", request, check(audit=True), "Audit")
        if check() is None:
            return Vote()
        await self._replica.catch_up()  # A job that is not ready keeps its nodes for the cycle, so be sure.
        return _note("ready", request, check())

    async def overused(self, request: QueueRequest) -> Vote:
        if resource := exhausted(request.queue, self._replica.cluster, self._config.exempt_namespaces):
            OBJECTIONS.labels("overused", "the queue has all that it may have of a resource", "Enforce").inc()
            return Vote(f"the queue has all the {resource} that it may have")
        return Vote()


def _note(verb: str, request: JobRequest, against: Rejection | None, mode: str = "Enforce") -> Vote:
    if against is None:
        return Vote()
    OBJECTIONS.labels(verb, against.reason, mode).inc()
    # Volcano asks about a held job every second; its Event tells people. An audit has only this line.
    (log.info if mode == "Audit" else log.debug)(
        "objects to a job", job=request.group.key, mode=mode, why=str(against)
    )
    return Vote(str(against))
