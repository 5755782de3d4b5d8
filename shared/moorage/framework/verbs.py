"""A worker's routes: each takes a struct and answers with one."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

import msgspec
from aiohttp import web

from moorage.framework.engine import Engine
from moorage.service.door import Handler
from moorage.service.intake import read_body
from moorage.service.server import json_response
from moorage.store.replica import Replica
from moorage.store.transaction import Transactions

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


Routes = Callable[[Transactions, Engine], Mapping[str, Handler]]
"""Builds some of a worker's routes, by path."""
