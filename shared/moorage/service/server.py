"""Runs one service: its routes beside /healthz, /readyz and /metrics, and its background tasks."""

import asyncio
import os
import re
import secrets
import signal
import ssl
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
import structlog
from aiohttp import hdrs, web
from prometheus_client import CONTENT_TYPE_LATEST, Histogram, generate_latest

from moorage.errors import UserError
from moorage.protocol import REQUEST_ID
from moorage.service.allocator import keep_freed_memory
from moorage.service.connections import Connections
from moorage.service.intake import Intake, Limits
from moorage.service.secret import SharedSecret

log = structlog.get_logger()

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
Guard = Callable[[web.Request], None]
"""Raises an HTTP error unless the caller is let in."""

# Go clients reuse an idle connection for 90 s, so they must be the ones to close it.
KEEPALIVE_SECONDS = 120
SHUTDOWN_SECONDS = 3
MOST_HEADERS = 64

REQUEST_SECONDS = Histogram(
    "moorage_request_duration_seconds",
    "Time to answer a call.",
    ["route", "status"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5),
)

_USABLE_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_NOT_LET_IN = (401, 403)


@dataclass(frozen=True)
class Address:
    """Where a service listens, and on what terms."""

    host: str
    port: int
    drain_seconds: float = 0
    """How long it goes on serving after SIGTERM, while its callers learn that it is leaving."""
    secret: SharedSecret = field(default_factory=SharedSecret)
    limits: Limits = field(default_factory=Limits)


def json_response(value: Any) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")


def request_id() -> str:
    return str(structlog.contextvars.get_contextvars().get("request_id", ""))


async def run_service(
    address: Address,
    *,
    problem: Callable[[], str],
    routes: Mapping[str, Handler] | None = None,
    tasks: Iterable[Callable[[], Coroutine[Any, Any, object]]] = (),
    more_metrics: Callable[[], Awaitable[bytes]] | None = None,
    tls: ssl.SSLContext | None = None,
    guard: Guard | None = None,
    neutral_answers: Mapping[str, bytes] | None = None,
) -> None:
    """Serve until SIGTERM or SIGINT. `problem` says why the service is not ready, if it is not.

    Routes are for POST, unless they begin with another method and a space.
    One that has a neutral answer gives that, with 200, where a limit or its handler refuses a call.
    A task that fails ends the process: a supervisor's restart beats a service that is half alive.
    """
    keep_freed_memory()
    stop, guard = _on_signal(), guard or (lambda _: None)
    door = _Door(guard, Intake(address.limits), Connections(address.limits.connections), stop)
    observed = {
        route: door.observed(route, handler, (neutral_answers or {}).get(route))
        for route, handler in (routes or {}).items()
    }
    runner = web.AppRunner(
        _application(lambda: "shutting down" if stop.is_set() else problem(), observed, more_metrics, guard),
        access_log=None,
        keepalive_timeout=KEEPALIVE_SECONDS,
        shutdown_timeout=SHUTDOWN_SECONDS,
        max_headers=MOST_HEADERS,
        auto_decompress=False,  # No caller compresses, and a small body could expand past any limit.
    )
    await runner.setup()
    assert runner.server is not None
    try:
        await web.TCPSite(runner, address.host, address.port, backlog=1024, ssl_context=tls).start()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
        raise UserError(f"cannot listen on {address.host}:{address.port}: {cause}") from None
    log.info("listening", host=address.host, port=runner.addresses[0][1])
    async with asyncio.TaskGroup() as group:
        running = [group.create_task(task()) for task in tasks]
        running.append(group.create_task(door.connections.limit(runner.server)))
        running.append(group.create_task(door.intake.end_overdue_calls()))
        try:
            await stop.wait()
            await _drain(address.drain_seconds)
        finally:
            await runner.cleanup()  # Calls in progress still need the tasks.
        for task in running:
            task.cancel()


def _on_signal() -> asyncio.Event:
    received = asyncio.Event()
    for each in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(each, received.set)
    return received


async def _drain(seconds: float) -> None:
    """A second signal cuts it short."""
    if seconds:
        log.info("draining", seconds=seconds)
        with suppress(TimeoutError):
            await asyncio.wait_for(_on_signal().wait(), seconds)


def _application(
    problem: Callable[[], str],
    routes: Mapping[str, Handler],
    more_metrics: Callable[[], Awaitable[bytes]] | None,
    guard: Guard,
) -> web.Application:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(request: web.Request) -> web.Response:
        if hdrs.AUTHORIZATION in request.headers:  # A caller with credentials asks whether they would do.
            guard(request)
        cause = problem()
        return web.Response(text=f"{cause or 'ok'}\n", status=503 if cause else 200)

    async def metrics(_: web.Request) -> web.Response:
        body = generate_latest() + (await more_metrics() if more_metrics else b"")
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])
    for route, handler in routes.items():
        method, _, path = route.rpartition(" ")
        app.router.add_route(method or "POST", path, handler)
    return app


@dataclass(frozen=True)
class _Door:
    """What every call passes on its way to a handler."""

    guard: Guard
    intake: Intake
    connections: Connections
    leaving: asyncio.Event

    def observed(self, route: str, handler: Handler, neutral: bytes | None) -> Handler:
        route = route.rpartition(" ")[2]

        async def observe(request: web.Request) -> web.StreamResponse:
            given = request.headers.get(REQUEST_ID, "")
            identity = given if _USABLE_ID.fullmatch(given) else secrets.token_hex(8)
            started, status, call = time.perf_counter(), 500, None
            self.connections.note_use(request.protocol, started)
            with structlog.contextvars.bound_contextvars(request_id=identity):
                try:
                    self.guard(request)
                    call = self.intake.admit(request)
                    response = await handler(request)
                    if self.leaving.is_set():  # Or the caller's connection would stay here to the end.
                        response.force_close()
                    response.headers[REQUEST_ID], status = identity, response.status
                    return await call.send(request, response)
                except web.HTTPException as refusal:
                    refusal.headers[REQUEST_ID], status = identity, refusal.status
                    cause = (refusal.text or "").strip()
                    log.warning("refused a call", route=route, status=status, cause=cause)
                    if neutral is None or status in _NOT_LET_IN:
                        raise
                    return web.Response(
                        body=neutral, content_type="application/json", headers={REQUEST_ID: identity}
                    )
                finally:
                    if call:
                        call.end()
                    seconds = time.perf_counter() - started
                    REQUEST_SECONDS.labels(route, status).observe(seconds)
                    log.debug("answered", route=route, status=status, ms=round(seconds * 1000, 2))

        return observe
