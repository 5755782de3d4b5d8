"""Runs one service: its routes beside /healthz, /readyz and /metrics, and its background tasks."""

import asyncio
import os
import signal
import ssl
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
import structlog
from aiohttp import hdrs, web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from xxhash import xxh3_128_hexdigest

from moorage.errors import UserError
from moorage.service.allocator import keep_freed_memory, release_freed_memory
from moorage.service.connections import Connections
from moorage.service.door import Door, ErrorBody, Guard, guarded, let_in
from moorage.service.door import Handler as Handler
from moorage.service.intake import Intake, Limits
from moorage.service.secret import SharedSecret

log = structlog.get_logger()

# Go clients reuse an idle connection for 90 s, so they must be the ones to close it.
KEEPALIVE_SECONDS = 120
SHUTDOWN_SECONDS = 3
MAX_HEADERS = 64

Task = Callable[[], Coroutine[Any, Any, object]]


@dataclass(frozen=True)
class Address:
    """Where a service listens, and on what terms."""

    host: str
    port: int
    drain_seconds: float = 0
    """How long it goes on serving after SIGTERM, while its callers learn that it is leaving."""
    secret: SharedSecret = field(default_factory=SharedSecret)
    limits: Limits = field(default_factory=Limits)


@dataclass(frozen=True)
class Listener:
    """One port of a service, with the routes that it serves beside /healthz and /readyz."""

    port: int
    routes: Mapping[str, Handler]
    """The handlers by path. A path is for POST, unless it begins with another method and a space."""
    guard: Guard = let_in
    tls: ssl.SSLContext | None = None
    error_body: ErrorBody | None = None
    probes: Mapping[str, Handler] = field(default_factory=dict)
    """Routes for GET that are polled, and so are neither logged nor counted. Each has its own guard."""


def json_response(value: Any) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")


def cacheable_response(request: web.Request, body: bytes, age: float = 0) -> web.Response:
    """JSON with an `ETag`, or 304 if the caller has it. `age` is how long ago it was known to be current."""
    headers = {hdrs.ETAG: f'"{xxh3_128_hexdigest(body)}"', hdrs.AGE: str(int(age))}
    if request.headers.get(hdrs.IF_NONE_MATCH) == headers[hdrs.ETAG]:
        return web.Response(status=304, headers=headers)
    return web.Response(body=body, content_type="application/json", headers=headers)


def request_id() -> str:
    return str(structlog.contextvars.get_contextvars().get("request_id", ""))


async def run_service(
    address: Address,
    *,
    problem: Callable[[], str],
    routes: Mapping[str, Handler] | None = None,
    tasks: Iterable[Task] = (),
    tls: ssl.SSLContext | None = None,
) -> None:
    """Run a service that has one port, open to any caller."""
    probes = {"/metrics": metrics()}
    await run_listeners(
        address, [Listener(address.port, routes or {}, tls=tls, probes=probes)], problem, tasks
    )


async def run_listeners(
    address: Address, listeners: Sequence[Listener], problem: Callable[[], str], tasks: Iterable[Task]
) -> None:
    """Serve until SIGTERM or SIGINT. `problem` says why the service is not ready, if it is not.

    A task that fails ends the process: a supervisor's restart beats a service that is half alive.
    """
    keep_freed_memory()
    stop = _on_signal()
    door = Door(Intake(address.limits), Connections(address.limits.connections), stop)
    runners = [
        await _listen(address.host, each, door, lambda: "shutting down" if stop.is_set() else problem())
        for each in listeners
    ]
    async with asyncio.TaskGroup() as group:
        running = [group.create_task(task()) for task in (*tasks, release_freed_memory)]
        servers = [runner.server for runner in runners if runner.server]
        running.append(group.create_task(door.connections.limit(servers)))
        running.append(group.create_task(door.intake.end_overdue_calls()))
        try:
            await stop.wait()
            await _drain(address.drain_seconds)
        finally:
            await asyncio.gather(*(each.cleanup() for each in runners))  # Calls in progress need the tasks.
        for task in running:
            task.cancel()


def metrics(guard: Guard = let_in, more: Callable[[], Awaitable[bytes]] | None = None) -> Handler:
    async def scrape(_: web.Request) -> web.Response:
        body = generate_latest() + (await more() if more else b"")
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    return guarded(guard, scrape)


async def _listen(host: str, listener: Listener, door: Door, problem: Callable[[], str]) -> web.AppRunner:
    runner = web.AppRunner(
        _application(listener, door, problem),
        access_log=None,
        keepalive_timeout=KEEPALIVE_SECONDS,
        shutdown_timeout=SHUTDOWN_SECONDS,
        max_headers=MAX_HEADERS,
        auto_decompress=False,  # No caller compresses, and a small body could expand past any limit.
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, host, listener.port, backlog=1024, ssl_context=listener.tls).start()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
        raise UserError(f"cannot listen on {host}:{listener.port}: {cause}") from None
    log.info("listening", host=host, port=runner.addresses[0][1])
    return runner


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


def _application(listener: Listener, door: Door, problem: Callable[[], str]) -> web.Application:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(request: web.Request) -> web.Response:
        if hdrs.AUTHORIZATION in request.headers:  # A caller with credentials asks whether they would do.
            listener.guard(request)
        cause = problem()
        return web.Response(text=f"{cause or 'ok'}\n", status=503 if cause else 200)

    app = web.Application()
    probes = {"/healthz": guarded(let_in, healthz), "/readyz": guarded(let_in, readyz), **listener.probes}
    app.add_routes([web.get(path, handler) for path, handler in probes.items()])
    for route, handler in listener.routes.items():
        method, _, path = route.rpartition(" ")
        observed = door.observed(path, handler, listener.guard, listener.error_body)
        app.router.add_route(method or "POST", path, observed)
    return app
