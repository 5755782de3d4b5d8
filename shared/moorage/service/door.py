"""What every call passes on its way to a handler: who may call, the limits, its id and its metrics."""

import asyncio
import re
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog
from aiohttp import hdrs, web
from prometheus_client import Histogram

from moorage.protocol import REQUEST_ID
from moorage.service.connections import Connections
from moorage.service.intake import Intake

log = structlog.get_logger()

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
Guard = Callable[[web.Request], None]
"""A function that raises an HTTP error unless the caller is let in."""
ErrorBody = Callable[[str, str], bytes | None]
"""Gives a body to send with status 200 for a failed call's route and cause. None keeps the error."""

REQUEST_SECONDS = Histogram(
    "moorage_request_duration_seconds",
    "Time to answer a call.",
    ["route", "status"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5),
)

_USABLE_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_NOT_LET_IN = (401, 403)


def let_in(_: web.Request) -> None:
    """The guard of a route that anybody may call."""


def admit(request: web.Request, guard: Guard) -> None:
    """Apply the guard, and refuse web pages: a browser sends `Origin` with a POST, and no scheduler does."""
    if hdrs.ORIGIN in request.headers:
        raise web.HTTPForbidden(text="Moorage does not answer web pages: the call has an Origin header\n")
    guard(request)


def guarded(guard: Guard, handler: Handler) -> Handler:
    """Guard a probe or a scrape, which is neither logged nor counted."""

    async def handle(request: web.Request) -> web.StreamResponse:
        admit(request, guard)
        return await handler(request)

    return handle


@dataclass(frozen=True)
class Door:
    """All of a service's ports share one, so its limits hold for the whole process."""

    intake: Intake
    connections: Connections
    leaving: asyncio.Event

    def observed(self, path: str, handler: Handler, guard: Guard, error_body: ErrorBody | None) -> Handler:
        async def observe(request: web.Request) -> web.StreamResponse:
            given = request.headers.get(REQUEST_ID, "")
            identity = given if _USABLE_ID.fullmatch(given) else secrets.token_hex(8)
            started, status, call = time.perf_counter(), 500, None
            self.connections.note_use(request.protocol, started)
            with structlog.contextvars.bound_contextvars(request_id=identity):
                try:
                    admit(request, guard)
                    call = self.intake.admit(request)
                    response = await handler(request)
                    if self.leaving.is_set():  # Or the caller's connection would stay here to the end.
                        response.force_close()
                    response.headers[REQUEST_ID], status = identity, response.status
                    return await call.send(request, response)
                except Exception as error:
                    refusal = _as_refusal(path, error)
                    refusal.headers[REQUEST_ID], status = identity, refusal.status
                    is_let_in = status not in _NOT_LET_IN
                    body = error_body(path, refusal.text or "") if error_body and is_let_in else None
                    if body is None:
                        raise refusal from None
                    return web.Response(
                        body=body, content_type="application/json", headers={REQUEST_ID: identity}
                    )
                finally:
                    if call:
                        call.end()
                    seconds = time.perf_counter() - started
                    REQUEST_SECONDS.labels(path, status).observe(seconds)
                    log.debug("answered", route=path, status=status, ms=round(seconds * 1000, 2))

        return observe


def _as_refusal(path: str, error: Exception) -> web.HTTPException:
    if isinstance(error, web.HTTPException):
        log.warning("refused a call", route=path, status=error.status, cause=(error.text or "").strip())
        return error
    log.exception("failed to answer a call", route=path)
    return web.HTTPInternalServerError(text="Moorage failed to answer; its log has the cause\n")
