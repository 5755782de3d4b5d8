"""kube-scheduler's filter, prioritize and preempt verbs."""

from functools import partial

from aiohttp import web
from prometheus_client import Gauge, Histogram

from moorage.protocol import NULL
from moorage.service.door import Handler
from moorage.service.server import json_response
from moorage_gateway.bodies import Bodies
from moorage_gateway.kube_scheduler.scoring import Scoring
from moorage_gateway.kube_scheduler.wire import (
    Args,
    filter_result,
    offered,
    preemption_result,
    priorities,
    priorities_in_order,
    read_args,
    read_preemption,
)
from moorage_gateway.reading import is_dry_run
from moorage_gateway.workers import Workers

FILTER_ROUTES = ("/scheduler/predicates", "/schedule/filter")
PRIORITIZE_ROUTES = ("/scheduler/priorities", "/schedule/prioritize")
PREEMPT_ROUTE = "/scheduler/preempt"

# How the scheduler is configured shows only in its calls. `form` is "names" or "nodes".
CANDIDATES = Histogram(
    "moorage_filter_candidates",
    "Nodes that kube-scheduler offered in a filter call.",
    ["form"],
    buckets=(1, 10, 100, 250, 500, 1000, 2500, 5000),
)
MAX_CANDIDATES = Gauge("moorage_filter_most_candidates", "The most nodes offered in one filter call.")
LAST_CALL = Gauge("moorage_filter_last_call_timestamp_seconds", "When kube-scheduler last called.", ["form"])


class KubeScheduler:
    def __init__(self, workers: Workers, bodies: Bodies) -> None:
        self._workers = workers
        self._bodies = bodies
        self._scoring = Scoring(workers)
        self._most_candidates = 0

    def routes(self) -> dict[str, Handler]:
        return {
            **dict.fromkeys(FILTER_ROUTES, self.filter),
            PRIORITIZE_ROUTES[0]: self.prioritize,
            PRIORITIZE_ROUTES[1]: partial(self.prioritize, every_node=True),
            PREEMPT_ROUTE: self.preempt,
        }

    async def filter(self, request: web.Request) -> web.Response:
        dry_run = is_dry_run(request)
        args = await self._bodies.read(request, read_args, keeps_views=True)
        count = args.count()
        if not dry_run:
            self._note_call(args, count)
        try:
            answer = await self._workers.filter(args.pod, args.names, dry_run=dry_run)
        except web.HTTPBadRequest:
            args.checked_names()  # For an error that names the field.
            raise
        if answer.nodes == NULL:  # The worker may not have read them.
            args.checked_names()
        self._scoring.note_offer(args.pod, offered(args, answer), scored=answer.scored, even=answer.even)
        return json_response(filter_result(args, answer))

    async def prioritize(self, request: web.Request, every_node: bool = False) -> web.Response:
        """A missing host scores 0, so zeros are sent only to nodes-grouping's route and to people."""
        every_node |= is_dry_run(request)
        args = await self._bodies.read(request, read_args, keeps_views=True)
        names = args.checked_names() if every_node or not self._scoring.has_offered(args.names) else []
        ranks = await self._scoring.ranks(args.pod, args.names, exact=every_node)
        return json_response(priorities_in_order(names, ranks) if every_node else priorities(ranks))

    async def preempt(self, request: web.Request) -> web.Response:
        pod, victims = await self._bodies.read(request, read_preemption, keeps_views=True)
        uids = {node: frozenset(each["UID"] for each in found.pods) for node, found in victims.items()}
        nodes = await self._workers.preempt(pod, uids)
        return json_response(preemption_result(victims, nodes))

    def _note_call(self, args: Args, count: int) -> None:
        form = "names" if args.whole_nodes is None else "nodes"
        CANDIDATES.labels(form).observe(count)
        LAST_CALL.labels(form).set_to_current_time()
        if count > self._most_candidates:
            self._most_candidates = count
            MAX_CANDIDATES.set(count)
