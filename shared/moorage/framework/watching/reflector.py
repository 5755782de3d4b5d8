"""Lists and watches one resource, for good."""

import asyncio
import random
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from typing import Any, NoReturn

import msgspec
import structlog
from prometheus_client import Counter

from moorage.backoff import Backoff
from moorage.cluster.kind import Kind
from moorage.cluster.policy_object import PolicyObject
from moorage.cluster.reading.meta import MALFORMED, Identified, Identity
from moorage.cluster.record import Record, object_key
from moorage.documents import describe
from moorage.framework.watching.discovery import Discovery
from moorage.framework.watching.outbox import Outbox
from moorage.kube.api import Api, ApiError, Status
from moorage.kube.resource import Resource
from moorage.store.client import NULL

log = structlog.get_logger()

PAGE_SIZE = 500
# A quiet watch and a hung one look alike until the server ends it, so watches are short.
# Resuming costs the API server little, and it sends a bookmark just before the end.
WATCH_SECONDS = (8, 11)
RESTING_WATCH_SECONDS = (45, 60)
"""For a kind that nothing waits for. Load balancers often cut a connection that is silent for a minute."""
WATCH_GRACE_SECONDS = 3
MAX_RESUMED_OUTAGE_SECONDS = 2
"""A longer outage may have been a restore of etcd. If new writes have taken the API server past our
version since then, nothing shows that the changes before it were undone, so only a listing is safe."""

LISTINGS = Counter(
    "moorage_listings", "Complete listings: one at the start, more if a watch expires.", ["kind"]
)
UNREADABLE = Counter("moorage_unreadable_objects", "Objects that the watcher could not read.", ["kind"])


class ListMeta(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class Page(msgspec.Struct):
    metadata: ListMeta
    items: list[msgspec.Raw] | None = None


class WatchEvent(msgspec.Struct):
    type: str
    object: msgspec.Raw


_decode_event = msgspec.json.Decoder(WatchEvent).decode
_decode_identity = msgspec.json.Decoder(Identified).decode


class Reflector:
    def __init__(
        self,
        api: Api,
        resource: Resource,
        discovery: Discovery,
        page_size: int = PAGE_SIZE,
        on_restore: Callable[[], None] = lambda: None,
        may_rest: Callable[[bool], bool] = lambda _: False,
        peers: Sequence["Reflector"] = (),
    ) -> None:
        """`on_restore` is called when the API server's version has gone back, which concerns every kind.

        `peers` are the reflectors that it restarts. `may_rest` is told whether the kind has no objects, and
        says whether the watch may rest, which makes it a long one.
        """
        self.current_at: float | None = None
        """The Unix time up to which it surely has every change."""
        self.problem = ""
        self.is_absent = False
        self._api = api
        self._resource = resource
        self._kind = resource.records
        self._page_size = page_size
        self._selector = {"fieldSelector": resource.fields} if resource.fields else {}
        self._discovery = discovery
        self._on_restore = on_restore
        self._may_rest = may_rest
        self._peers = peers
        self._rest: asyncio.Timeout | None = None
        self._is_resting, self._rested_at = False, 0.0
        self._version = ""
        self._is_version_confirmed = False
        """Whether the watch can be resumed without asking if the server has reached `_version`."""
        self._failing_since: float | None = None

    @property
    def alive_at(self) -> float | None:
        """Like `current_at`, but a resting watch counts as alive for as long as it is connected."""
        return time.time() if self._rest else max(self.current_at or 0, self._rested_at) or None

    def hurry(self) -> None:
        """End the watch if it rests."""
        if self._rest and not self._rest.expired():
            self._rest.reschedule(0)

    async def run(self, outbox: Outbox) -> NoReturn:
        """List the kind, then follow its changes."""
        backoff, self._version = Backoff(0.2, 5), ""
        while True:
            try:
                if not await self._can_resume():
                    await self._list(outbox)
                self._failing_since = None
                started = time.monotonic()
                await self._watch(outbox)
                if time.monotonic() - started > 1:
                    backoff.reset()
                    continue
            except ApiError as error:
                if error.status == 0 or error.status >= 500:  # A server that throttles us is not down.
                    self._failing_since = self._failing_since or time.monotonic()
                if await self._recover(error, outbox):
                    continue
            except msgspec.DecodeError as error:
                self._version = ""
                self._set_problem(f"the API server's answer is unreadable: {error}")
            await backoff.sleep()

    async def _can_resume(self) -> bool:
        """After a restore of etcd, a watch from a version that the server has not reached is only silent.

        See kubernetes/kubernetes#107457. A listing of one object gives the server's current version.
        """
        if not self._version or self._is_version_confirmed:
            return bool(self._version)
        query = {"limit": "1", **self._selector}
        page = msgspec.json.decode(await self._api.get(self._resource.path(), query), type=Page)
        theirs, ours = page.metadata.resource_version, self._version
        if theirs.isdecimal() and ours.isdecimal() and int(theirs) < int(ours):
            self._version = ""
            self._set_problem(f"the API server went back from version {ours} to {theirs}; was etcd restored?")
            self._on_restore()
        elif self._failing_since and time.monotonic() - self._failing_since > MAX_RESUMED_OUTAGE_SECONDS:
            self._version = ""
            log.info("listing again", kind=self._kind.name, cause="the API server was away")
        return bool(self._version)

    async def _recover(self, error: ApiError, outbox: Outbox) -> bool:
        """Handle a watch's error. Gives True if it was routine and the pause before the next try is over."""
        if error.status == 404 and self._resource.optional:
            self._version, self.is_absent = "", True
            outbox.replace(self._kind, {})
            self._alive()
            with suppress(ApiError, msgspec.DecodeError):  # The listing that follows tells more.
                while await self._discovery.lacks(self._resource):
                    self._alive()
            return True
        # 504 is how some API servers say that they never reached our version.
        if error.status in (410, 504):
            self._version = ""
            log.info("listing again", kind=self._kind.name, cause=str(error))
        else:
            self._set_problem(str(error))
            await asyncio.sleep(error.retry_after)
        return False

    async def _list(self, outbox: Outbox) -> None:
        # No resourceVersion: a cached listing could be older than what the last leader published.
        query = {"limit": str(self._page_size), **self._selector}
        listing: dict[str, bytes | None] = {}
        is_first = outbox.is_blank(self._kind)
        while True:
            page = msgspec.json.decode(await self._api.get(self._resource.path(), query), type=Page)
            for raw in page.items or ():
                key = _key(_decode_identity(raw).metadata)
                if (value := self._reduce(key, raw)) != NULL:
                    if is_first:  # It replaces nothing, so it need not wait in memory for the last page.
                        outbox.put(self._kind, key, value)
                    listing[key] = None if outbox.has(self._kind, key, value) else value
            if not page.metadata.next_page:
                break
            query["continue"] = page.metadata.next_page
        outbox.replace(self._kind, listing)
        self._version, self.is_absent = page.metadata.resource_version, False
        LISTINGS.labels(self._kind.name).inc()
        self._alive()

    async def _watch(self, outbox: Outbox) -> None:
        self._is_resting = self._may_rest(outbox.is_blank(self._kind))
        if not self._is_resting:
            return await self._watch_for(random.randint(*WATCH_SECONDS), outbox)
        try:
            async with asyncio.timeout(None) as rest:
                await self._watch_for(random.randint(*RESTING_WATCH_SECONDS), outbox, rest)
        except TimeoutError:
            pass
        finally:
            self._rested_at, self._rest = self.alive_at or 0, None

    async def _watch_for(self, seconds: int, outbox: Outbox, rest: asyncio.Timeout | None = None) -> None:
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": str(seconds),
            **self._selector,
        }
        self._is_version_confirmed, has_heard = False, False
        started = time.monotonic()
        async with aclosing(
            self._api.lines(self._resource.path(), query, seconds + WATCH_GRACE_SECONDS)
        ) as stream:
            async for lines in stream:
                for line in filter(None, lines):
                    self._handle(_decode_event(line), outbox)
                if lines:
                    has_heard = True
                    self._alive()
                self.problem, self._rest = "", rest
                if not self._may_rest(outbox.is_blank(self._kind)):
                    self.hurry()
        self._alive()
        # A server that ends a watch early may be shutting down.
        self._is_version_confirmed = (
            has_heard or not self._is_newest()
        ) and time.monotonic() - started > seconds - 1

    def _is_newest(self) -> bool:
        """A version that went back is below the newest peer's, so only that one asks. It must not rest."""
        awake = (each for each in self._peers if not each._is_resting)
        return max(awake, key=lambda each: (len(each._version), each._version), default=self) is self

    def _handle(self, event: WatchEvent, outbox: Outbox) -> None:
        if event.type == "ERROR":
            status = msgspec.json.decode(event.object, type=Status)
            raise ApiError(status.code, status.message)
        identity = _decode_identity(event.object).metadata
        if event.type != "BOOKMARK":
            key = _key(identity)
            outbox.put(self._kind, key, NULL if event.type == "DELETED" else self._reduce(key, event.object))
        self._version = identity.resource_version

    def _reduce(self, key: str, raw: msgspec.Raw) -> bytes:
        try:
            record = self._resource.reduce(raw)
        except MALFORMED as error:
            UNREADABLE.labels(self._kind.name).inc()
            log.error("skipped an unreadable object", kind=self._kind.name, key=key, cause=describe(error))
            return NULL
        warn_if_invalid(self._kind, key, record)
        return msgspec.json.encode(record)

    def _alive(self) -> None:
        self.current_at, self.problem = time.time(), ""

    def _set_problem(self, problem: str) -> None:
        if problem != self.problem:
            log.warning("cannot watch; retrying", kind=self._kind.name, cause=problem)
        self.problem = problem


def _key(identity: Identity) -> str:
    return object_key(identity.namespace, identity.name)


def warn_if_invalid(kind: Kind[Any], key: str, record: Record) -> None:
    if isinstance(record, PolicyObject) and record.error:
        log.warning("invalid object", kind=kind.name, key=key, cause=record.error)
