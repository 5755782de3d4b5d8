"""An HTTPS proxy between one client and the API server, for what the server cannot be made to do."""

import asyncio
import ssl
from collections import Counter
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from yarl import URL

from moorage_cli.ports import LOOPBACK, free_port

_PASSED_ON = ("Authorization", "Accept", "Content-Type", "Retry-After", "User-Agent")


@dataclass(eq=False)
class _Call:
    request: web.Request
    is_hung: bool = False

    async def unless_hung(self):
        if self.is_hung:
            await asyncio.Future()  # Cancelled when the client gives up.

    def cut(self):
        if self.request.transport:
            self.request.transport.abort()


def is_watch(request):
    return request.query.get("watch") == "true"


class ApiProxy:
    def __init__(self, server):
        self.port = free_port()
        self.statuses = Counter()
        self.writes = 0
        self._server = server
        self._calls = set()
        self._rule = None

    @asynccontextmanager
    async def serving(self):
        """It borrows the API server's certificate, which is for the same address."""
        certificate = self._server.certificate
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=certificate), limit=0)
        async with aiohttp.ClientSession(
            connector=connector, timeout=aiohttp.ClientTimeout()
        ) as self._session:
            runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True, access_log=None))
            await runner.setup()
            await web.TCPSite(runner, LOOPBACK, self.port, ssl_context=tls, backlog=512).start()
            try:
                yield self
            finally:
                self.cut_watches()
                await runner.cleanup()

    @contextmanager
    def intercepting(self, rule):
        """`await rule(request)` may wait. It gives an answer, changes to the query, or None."""
        self._rule = rule
        try:
            yield
        finally:
            self._rule = None

    def watches(self):
        """The paths that are being watched, and not through a watch that hangs."""
        return {call.request.path for call in self._calls if is_watch(call.request) and not call.is_hung}

    def cut_watches(self):
        for call in self._calls:
            if is_watch(call.request):
                call.cut()

    def hang(self, path):
        """Open calls on this path get no further byte, and no end. Returns how many there were."""
        calls = [call for call in self._calls if call.request.path == path]
        for call in calls:
            call.is_hung = True
        return len(calls)

    async def _handle(self, request):
        call = _Call(request)
        self._calls.add(call)
        self.writes += request.method != "GET" and "dryRun" not in request.query
        try:
            body = await request.read()
            result = await self._rule(request) if self._rule else None
            if isinstance(result, web.Response):
                self.statuses[result.status] += 1
                return result
            return await self._forward(call, body, result or {})
        except (aiohttp.ClientError, ConnectionError):
            call.cut()  # As the server did to us.
            raise asyncio.CancelledError from None
        finally:
            self._calls.discard(call)

    async def _forward(self, call, body, query):
        request = call.request
        url = URL(self._server.url).join(request.rel_url).update_query(query)
        async with self._session.request(
            request.method, url, headers=_headers(request), data=body or None
        ) as answer:
            self.statuses[answer.status] += 1
            if not is_watch(request):
                return web.Response(status=answer.status, headers=_headers(answer), body=await answer.read())
            response = web.StreamResponse(status=answer.status, headers=_headers(answer))
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                await call.unless_hung()
                self.statuses[410] += b'"code":410' in chunk  # A watch reports it as an event.
                await response.write(chunk)
            await call.unless_hung()
            return response


def _headers(message):
    return {name: message.headers[name] for name in _PASSED_ON if name in message.headers}
