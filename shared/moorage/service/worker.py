"""What the workers share: a replica, the engine, and verbs that take and return structs."""

import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from typing import Any, TypeVar

import msgspec
from aiohttp import web
from prometheus_client import Gauge

from moorage.errors import UserError
from moorage.service.intake import read_body
from moorage.service.secret import VARIABLE, is_loopback
from moorage.service.server import Address, Handler, json_response, run_service
from moorage.state.replica import Replica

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
    routes: Mapping[str, Handler],
    tasks: Iterable[Callable[[], Coroutine[Any, Any, object]]] = (),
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
    Gauge("moorage_holds", "Open holds.").set_function(lambda: len(replica.cluster.open_holds()))
    await run_service(
        address,
        problem=replica.outage,
        routes=routes,
        tasks=[replica.follow, *tasks],
        guard=address.secret.check,
    )
