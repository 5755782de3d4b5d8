"""Raw calls to the API server, with timeouts, checked statuses and renewed credentials.

kubernetes-asyncio supplies the connection and the credentials. Its models are bypassed, since
they take 200 times as long to decode a pod as a narrow struct does.
"""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from http import HTTPStatus
from importlib import import_module
from typing import Any, Self
from urllib.parse import unquote

import aiohttp
import msgspec

from moorage.errors import UserError
from moorage.kube.connect import Clients, open_clients
from moorage.kube.names import is_path_segment

MERGE_PATCH = "application/merge-patch+json"
LISTING_TIMEOUT = aiohttp.ClientTimeout(total=65, connect=5)
"""The timeout of a call with a query. It is a little longer than the API server's own minute."""
CALL_TIMEOUT = aiohttp.ClientTimeout(total=10, connect=5)
"""The timeout for one object. Every wake or expiry of a hold can be waiting behind a call that hangs."""
RENEWAL_GAP_SECONDS = 1
AGGREGATED_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"


_DENIAL = re.compile(r"(?:ValidatingAdmissionPolicy|admission webhook) .* denied (?:the )?request")


class Cause(msgspec.Struct):
    reason: str = ""
    field: str = ""


class StatusDetails(msgspec.Struct):
    causes: list[Cause] | None = None


class Status(msgspec.Struct):
    code: int = 0
    message: str = ""
    details: StatusDetails | None = None


class ApiError(Exception):
    def __init__(
        self, status: int, message: str, retry_after: float = 0, causes: Sequence[Cause] = ()
    ) -> None:
        super().__init__(f"the API server answered {status}: {message}" if status else message)
        self.status = status
        """The HTTP status, or 0 if there was no answer."""
        self.retry_after = retry_after
        self._causes = causes

    @property
    def is_denial(self) -> bool:
        """Whether an admission policy or webhook refused the write. Its author chooses the status code."""
        return _DENIAL.search(str(self)) is not None

    @property
    def is_race(self) -> bool:
        """Whether a write failed only because its object was changed, replaced or deleted meanwhile.

        A patch that names the UID of a replaced object gets 422, but so does any other invalid write.
        """
        return not self.is_denial and (
            self.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)
            or any(
                cause.field == "metadata.uid" or cause.reason == "NamespaceTerminating"
                for cause in self._causes
            )
        )


class ImpossibleNameError(ApiError):
    """No object can have this name, so it counts as not found. The API server is not asked."""

    def __init__(self, name: str) -> None:
        super().__init__(0, f"{name!r} cannot be the name of a Kubernetes object")
        self.status = HTTPStatus.NOT_FOUND


class Api:
    def __init__(self, kubeconfig: str | None) -> None:
        self._kubeconfig = kubeconfig
        self._clients: list[Clients] = []  # The last is current; watches may still run on the one before.
        self._opened_at = 0.0
        self._refused = False
        self._opening: asyncio.Task[str] | None = None

    async def __aenter__(self) -> Self:
        import_module("kubernetes_asyncio.config")  # It blocks for seconds, so not while a lease is held.
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._opening:
            self._opening.cancel()
            await asyncio.wait([self._opening])
        while self._clients:
            await self._clients.pop().close()

    async def log_in(self) -> None:
        """Load the credentials now. Call it ahead of a short timeout, since an exec plugin may prompt."""
        await self._current()

    async def get(self, path: str, query: Mapping[str, str] | None = None) -> bytes:
        return await self.call("GET", path, query)

    async def find(self, path: str) -> bytes | None:
        """The object, or None if the API server says that there is none."""
        try:
            return await self.get(path)
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return None

    async def get_if_changed(self, path: str, accept: str, etag: str) -> tuple[bytes | None, str]:
        """The body and its ETag. The body is None if it still has this one."""
        headers = {"Accept": accept, "If-None-Match": etag}
        async with self._response("GET", path, None, None, headers, CALL_TIMEOUT) as response:
            if response.status == HTTPStatus.NOT_MODIFIED:
                return None, etag
            return await response.read(), response.headers.get("ETag", "")

    async def post(self, path: str, body: Any) -> bytes:
        return await self.call("POST", path, body=body)

    async def patch(self, path: str, body: Any) -> bytes:
        return await self.call("PATCH", path, body=body, headers={"Content-Type": MERGE_PATCH})

    async def apply(self, path: str, body: Any, manager: str) -> bytes:
        """A server-side apply. It fails with 409 where another manager has set another value."""
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return await self.call("PATCH", path, {"fieldManager": manager}, body, headers, CALL_TIMEOUT)

    async def lines(
        self, path: str, query: Mapping[str, str], seconds: float
    ) -> AsyncGenerator[list[bytes], None]:
        """A streamed answer in batches of lines. It has `seconds` to begin, and as many to end."""
        timeout = aiohttp.ClientTimeout(connect=5, sock_read=seconds)
        async with self._response("GET", path, query, None, {}, timeout) as response:
            deadline, rest = asyncio.get_running_loop().time() + seconds, b""
            yield []  # Connected.
            while True:
                async with asyncio.timeout_at(deadline):
                    chunk = await response.content.readany()
                if not chunk:
                    return
                *lines, rest = (rest + chunk).split(b"\n")
                yield lines

    async def call(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        timeout: aiohttp.ClientTimeout | None = None,
    ) -> bytes:
        timeout = timeout or (LISTING_TIMEOUT if query else CALL_TIMEOUT)
        async with self._response(method, path, query, body, headers or {}, timeout) as response:
            return await response.read()

    @asynccontextmanager
    async def _response(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        body: Any,
        headers: Mapping[str, str],
        timeout: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        for segment in map(unquote, path.split("/")[1:]):
            if not is_path_segment(segment):
                raise ImpossibleNameError(segment)
        try:
            for last_try in (False, True):
                clients = await self._current()
                client: Any = clients.get(path if query and "watch" in query else "")
                response = await client.call_api(
                    path,
                    method,
                    query_params=list((query or {}).items()),
                    header_params={
                        "Content-Type": "application/json",
                        "Accept": "application/json",
                        **headers,
                    },
                    body=body,
                    auth_settings=["BearerToken"],
                    _preload_content=False,
                    _request_timeout=timeout,
                )
                async with response:
                    if response.status < 300 or response.status == HTTPStatus.NOT_MODIFIED:
                        yield response
                        return
                    if response.status == 401 and clients is self._clients[-1]:
                        self._refused = True
                    if response.status != 401 or last_try:
                        raise await _failure(response)
        except (aiohttp.ClientError, TimeoutError) as error:
            # An expired client certificate shows as a failed handshake, not as a 401.
            self._refused |= isinstance(error, aiohttp.ClientSSLError)
            raise ApiError(0, f"the API server is unreachable: {str(error) or 'timed out'}") from error

    async def _current(self) -> Clients:
        """Like client-go, read the credentials again once they are refused: they expired or were rotated."""
        renew = self._refused and time.monotonic() - self._opened_at > RENEWAL_GAP_SECONDS
        if renew or not self._clients:
            if self._opening is None or self._opening.done():
                self._opening = asyncio.create_task(self._open())
            # All callers share one run of an exec plugin, and one that times out does not end its prompt.
            if cause := await asyncio.shield(self._opening):
                raise ApiError(0, f"cannot load credentials for the API server: {cause}")
        return self._clients[-1]

    async def _open(self) -> str:
        """Open a client with fresh credentials. Gives the cause of a failure, or ""."""
        try:
            self._clients.append(await open_clients(self._kubeconfig))
        except UserError as error:
            return str(error)
        except Exception as error:  # The library's loaders raise anything.
            # From the brace on, their messages quote the kubeconfig, secrets included.
            return str(error).partition("{")[0] or type(error).__name__
        self._refused, self._opened_at = False, time.monotonic()
        while len(self._clients) > 2:
            await self._clients.pop(0).close()
        return ""


async def _failure(response: aiohttp.ClientResponse) -> ApiError:
    body = await response.read()
    try:
        status = msgspec.json.decode(body, type=Status)
    except msgspec.DecodeError:
        status = Status(message=body[:200].decode(errors="replace").strip())
    delay = response.headers.get("Retry-After", "")
    retry_after = min(int(delay), 30) if delay.isdecimal() else 0
    causes = status.details.causes if status.details else None
    return ApiError(response.status, status.message, retry_after, causes or ())
