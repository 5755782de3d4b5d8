"""Volcano's verbs on jobs, queues, victims and sessions."""

import asyncio
from contextlib import suppress

import msgspec
import structlog
from aiohttp import web

from moorage import protocol
from moorage.cluster.jobs import is_system_pod
from moorage.protocol import CycleRequest, JobRequest, QueueRequest, VictimsAnswer, VictimsRequest, Vote
from moorage.service.door import Handler
from moorage.service.intake import drop_body
from moorage.service.server import json_response
from moorage.service.settings import Settings
from moorage_gateway.bodies import Bodies
from moorage_gateway.fallback import Fallback
from moorage_gateway.reading import is_dry_run
from moorage_gateway.replicas import NoWorkerError, WorkerReplicas
from moorage_gateway.stamps import Stamps
from moorage_gateway.volcano.requests import JobQuestion, QueueQuestion, VictimsQuestion, read_question

log = structlog.get_logger()

# Moorage never votes Permit on a job: that would skip the quota plugins of later tiers.
ABSTAIN, PERMIT, REJECT = 0, 1, -1


class Votes:
    def __init__(self, workers: WorkerReplicas, bodies: Bodies, fallback: Fallback, config: Settings) -> None:
        self._workers = workers
        self._bodies = bodies
        self._fallback = fallback
        self._config = config
        self._stamps = Stamps()
        self._ending: asyncio.Task[None] | None = None

    def routes(self) -> dict[str, Handler]:
        return {
            "/onSessionOpen": self.session_boundary,
            "/onSessionClose": self.session_boundary,
            "/jobEnqueueable": self.question,
            "/queueOverused": self.question,
            "/preemptable": self.question,
            "/reclaimable": self.question,
            "/jobEnqueued": self.job_enqueued,
            "/jobReady": self.job_ready,
        }

    async def session_boundary(self, request: web.Request) -> web.Response:
        """Either end of a session ends the cycle before it. Volcano does not wait for that to be noted."""
        if self._ending is None or self._ending.done():
            self._ending = asyncio.create_task(self._end_cycle(CycleRequest(self._stamps.next())))
        await drop_body(request)
        return web.Response()  # Volcano never reads a body here, so one would cost it the connection.

    async def question(self, request: web.Request) -> web.Response:
        dry_run = is_dry_run(request)
        match await self._bodies.read(request, read_question):
            case JobQuestion() as job:
                vote = await self._vote(protocol.ADMIT, job, dry_run)
                # Volcano ignores the reason, which is for people with curl.
                reason = {"reason": vote.objection} if dry_run and vote.objection else {}
                return json_response({"status": REJECT if vote.objection else ABSTAIN, **reason})
            case QueueQuestion(queue):
                vote = Vote()
                with suppress(NoWorkerError):  # This verb only saves work; the limit holds at placement.
                    vote = await self._workers.call(protocol.OVERUSED, lambda: QueueRequest(queue), Vote)
                return json_response({"overused": bool(vote.objection)})
            case VictimsQuestion() as victims:
                priority = victims.evictor.priority if request.path == "/preemptable" else None
                return json_response(await self._victims(victims, priority, dry_run))

    async def job_enqueued(self, request: web.Request) -> web.Response:
        job = await self._read_job(request)
        with suppress(NoWorkerError):  # The watch shows the same a moment later.
            await self._ask(protocol.ENQUEUED, job, is_dry_run(request))
        return json_response({})

    async def job_ready(self, request: web.Request) -> web.Response:
        job = await self._read_job(request)
        vote = await self._vote(protocol.READY, job) if job.tentative else Vote()
        return json_response({"status": not vote.objection})

    async def _read_job(self, request: web.Request) -> JobQuestion:
        question = await self._bodies.read(request, read_question)
        if not isinstance(question, JobQuestion):
            raise web.HTTPBadRequest(text="malformed request: it has no job\n")
        return question

    async def _vote(self, route: str, job: JobQuestion, dry_run: bool = False) -> Vote:
        try:
            return await self._ask(route, job, dry_run)
        except NoWorkerError as error:
            is_rejected = await self._fallback.rejects_job(job.group.queue, job.first_pod)
            return Vote(str(error) if is_rejected else "")

    async def _ask(self, route: str, job: JobQuestion, dry_run: bool = False) -> Vote:
        if job.group.namespace in self._config.exempt_namespaces:
            return Vote()
        return await self._workers.call(
            route, lambda: JobRequest(job.group, job.tentative, self._stamps.next(), dry_run), Vote
        )

    async def _victims(
        self, question: VictimsQuestion, priority: int | None, dry_run: bool
    ) -> dict[str, object]:
        pods = [pod for pod, _ in question.evictees]
        if not pods or self._config.exempts(question.evictor):
            return {"status": ABSTAIN}
        try:
            answer = await self._workers.call(
                protocol.VICTIMS,
                lambda: VictimsRequest(pods, self._stamps.next(), dry_run, priority),
                VictimsAnswer,
            )
        except NoWorkerError:
            protected = pods if await self._fallback.protects_victims() else ()
            answer = VictimsAnswer(frozenset(pod.uid for pod in protected))
        if not answer.protected:
            return {"status": ABSTAIN}
        # Volcano can take this list as it is, so it must not bring back a pod that conformance spares.
        victims = [
            msgspec.Raw(raw)
            for pod, raw in question.evictees
            if pod.uid not in answer.protected and not is_system_pod(pod)
        ]
        return {"status": PERMIT, "victims": victims}

    async def _end_cycle(self, request: CycleRequest) -> None:
        with suppress(NoWorkerError):  # Holds and admissions then live out their usual time.
            await self._workers.call(protocol.CYCLE_ENDED, lambda: request, Vote)
