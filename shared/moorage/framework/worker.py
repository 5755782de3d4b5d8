"""What the workers share: a replica, the engine, and verbs that take and return structs."""

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

import msgspec
from aiohttp import web
from prometheus_client import Gauge

from moorage.errors import UserError
from moorage.framework.holds import open_holds
from moorage.framework.policy import AnyPolicy
from moorage.framework.summary import summarize
from moorage.protocol import SUMMARY
from moorage.service.door import Handler, guarded
from moorage.service.intake import read_body
from moorage.service.secret import VARIABLE, is_loopback
from moorage.service.server import (
    Address,
    Listener,
    Task,
    cacheable_response,
    json_response,
    metrics,
    run_listeners,
)
from moorage.store.replica import Replica

Q = TypeVar("Q")


def verb(replica: Replica, shape: type[Q], answer: Callable[[Q], Awaitable[object]]) -> Handler:
    decode = msgspec.json.Decoder(shape).decode

    async def handle(request: web.Request) -> web.Response:
        if not replica.loaded:
            raise web.HTTPServiceUnavailable(text=replica.outage())
        try:
            return json_response(await answer(decode(await read_body(request))))
        except (msgspec.DecodeError, RecursionError) as error:  # Raw fields are decoded by `answer`.
            raise web.HTTPBadRequest(text=str(error)) from None

    return handle


async def run_worker(
    address: Address,
    replica: Replica,
    policies: Sequence[AnyPolicy],
    routes: Mapping[str, Handler],
    tasks: Iterable[Task] = (),
) -> None:
    if not address.secret.values and not is_loopback(address.host):
        raise UserError(
            f"whoever reaches a worker on {address.host} could take holds: "
            f"give it and the gateway the same {VARIABLE} or --secret-file"
        )

    def age() -> float:
        source = replica.cluster.source
        return time.time() - source.current_at if source else float("nan")

    Gauge("moorage_state_age_seconds", "Time since every watch was last known to be alive.").set_function(age)
    Gauge("moorage_state_sequence", "The last stream entry applied.").set_function(lambda: replica.seq)
    Gauge("moorage_holds", "Open holds.").set_function(lambda: len(open_holds(replica.cluster)))
    guard = address.secret.check
    probes = {"/metrics": metrics(), SUMMARY: guarded(guard, _summary(replica, policies))}
    listener = Listener(address.port, routes, guard, probes=probes)
    await run_listeners(address, [listener], replica.outage, [replica.follow, *tasks])


def _summary(replica: Replica, policies: Sequence[AnyPolicy]) -> Handler:
    @lru_cache(maxsize=1)
    def encoded(_epoch: str, _seq: int) -> bytes:
        return msgspec.json.encode(summarize(policies, replica.cluster))

    async def handle(request: web.Request) -> web.Response:
        if not replica.loaded:
            raise web.HTTPServiceUnavailable(text=replica.outage())
        return cacheable_response(request, encoded(replica.epoch, replica.seq))

    return handle
