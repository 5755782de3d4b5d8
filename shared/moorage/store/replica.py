"""A copy of the shared state in memory: a snapshot, then the stream."""

import asyncio
import gc
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import msgspec
import structlog

from moorage.backoff import Backoff
from moorage.cluster.grant import Grant, GrantChange
from moorage.cluster.kind import Kind
from moorage.cluster.kinds import PODS, SOURCE
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.store.client import MAX_ENTRIES, NULL, Change, Entry, Outcome, Store, StoreError
from moorage.store.decisions import DecisionLog
from moorage.store.sharing import with_shared_values

log = structlog.get_logger()

RESTORED_AT_ONCE = 16
PACE_WITHOUT_PODS = 0.2
HURRY_SECONDS = 2
LOADING_PODS = "loading the pods, which it did not need until now"


class Replica:
    def __init__(
        self,
        store: Store,
        kinds: Mapping[str, Kind[Any]],
        max_age: float,
        pace: float = 0,
        needs_pods: Callable[[Cluster], bool] | None = None,
    ) -> None:
        """`kinds` are by name, and their grants are written back to a new Redis in that order.

        `pace` is a rest between reads, in seconds. It saves CPU where a little more lag does no harm.
        With `needs_pods`, it keeps no pods until that first holds, and then reloads.
        """
        self._kinds = kinds
        self.cluster = Cluster()
        """Replaced whole by a reload, so do not keep it across an `await`."""
        self.epoch = ""
        self.seq = 0
        self.decisions = DecisionLog(store)
        self._store = store
        self._max_age = max_age
        self._pace = pace
        self._hurried_pace = self._hurried_until = 0.0
        self._needs_pods = needs_pods
        self._kept = {name: kind for name, kind in kinds.items() if not (needs_pods and kind is PODS)}
        self._in_step = False
        self._written_back = ""
        self._trouble = "starting"
        self._changed = asyncio.Event()

    @property
    def loaded(self) -> bool:
        """Whether it has ever held a complete listing. From then on it answers, however old that is."""
        return bool(self.epoch) and not self._lacks_pods()

    @property
    def keeps_pods(self) -> bool:
        return PODS.name in self._kept

    @property
    def version(self) -> tuple[int, int]:
        """It changes with the cluster, but not with the watcher's heartbeat."""
        return id(self.cluster), self.cluster.changes - self.cluster.version(SOURCE)

    def outage(self) -> str:
        """Why the state cannot be trusted with a new hold. Empty if it can."""
        source = self.cluster.source
        if self._trouble or source is None:
            return self._trouble or "waiting for the watcher"
        if source.phase != "open":
            return "waiting for workers to write their holds back to a new Redis"
        if (age := time.time() - source.current_at) > self._max_age:
            return f"the cluster's state is {age:.0f}s old: {source.problem or 'no watcher is publishing'}"
        return ""

    async def changed(self, timeout: float) -> None:
        """Return after the next change, or after the timeout."""
        changed = self._changed
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await changed.wait()

    def hurry(self, pace: float = 0) -> None:
        """Read at this pace for a while, since calls depend on the latest changes."""
        self._hurried_pace, self._hurried_until = pace, time.monotonic() + HURRY_SECONDS

    async def follow(self) -> NoReturn:
        backoff = Backoff(0.05, 0.5)  # Short, because holds must be written back while Redis settles.
        while True:
            try:
                if await self.step(block=True):
                    backoff.reset()
                    continue
            except StoreError as error:
                self._set_trouble(str(error))
            await backoff.sleep()

    async def step(self, *, block: bool = False) -> bool:
        """Read on, reloading if need be. False if there is no complete state to read."""
        if self._in_step and not self._trouble and (entries := await self._store.read(self.seq, block=block)):
            self._apply(entries)
            pace = self._pace if self.keeps_pods else PACE_WITHOUT_PODS
            pace = self._hurried_pace if time.monotonic() < self._hurried_until else pace
            if block and pace and self._in_step and len(entries) < MAX_ENTRIES:
                await asyncio.sleep(pace)
            return True
        # Silence proves nothing: a new stream starts below the number that we are waiting for.
        position = await self._store.position()
        if position is None:
            self._set_trouble("waiting for a watcher to fill Redis")
            return False
        if position.epoch != self.epoch:
            self._in_step = False
            self._set_trouble("waiting for the watcher's first listing")
            if self._written_back != position.epoch:
                await self._write_back(position.epoch)
                self._written_back = position.epoch
        if position.phase == "listing":
            return False
        if not self._in_step:
            await self._load(position.epoch, position.seq)
        await self._read_up_to(position.seq)
        if self._in_step:
            self._set_trouble("")
        return self._in_step

    async def catch_up(self) -> None:
        """Apply whatever Redis has right now, as far as it can be reached."""
        with suppress(StoreError):
            if not self._trouble:
                self._apply(await self._store.read(self.seq, block=False))

    async def grant(self, stamp: int, grants: Sequence[GrantChange], *, compare: bool = True) -> Outcome:
        """Record a decision made on the state as it is now; nothing may be awaited in between."""
        try:
            outcome, entries = await self._store.grant(self.epoch, self.seq, stamp, grants, compare=compare)
        except StoreError as error:
            self._set_trouble(str(error))
            return Outcome.LOST
        self._apply(entries)
        return outcome

    async def _write_back(self, epoch: str) -> None:
        for kind in (each for each in self._kinds.values() if issubclass(each.type, Grant)):
            grants = list(self.cluster.all(kind).items())
            for start in range(0, len(grants), RESTORED_AT_ONCE):
                some = grants[start : start + RESTORED_AT_ONCE]
                await asyncio.gather(*(self._store.restore(epoch, kind, key, grant) for key, grant in some))

    async def _load(self, epoch: str, seq: int) -> None:
        """The scan is not atomic. Replaying the stream from before it began makes it whole."""
        kinds = self._kinds if self._lacks_pods() else self._kept
        fresh = Replica(self._store, kinds, self._max_age)
        fresh.epoch, fresh.seq, fresh._in_step = epoch, seq, True
        for kind in kinds.values():
            async for page in self._store.scan(kind):
                apply_changes(fresh.cluster, kinds, page, self.cluster)
        end = await self._store.position()
        if end is not None and end.epoch == epoch:
            await fresh._read_up_to(end.seq)
            if fresh._in_step:
                self.cluster, self.epoch, self.seq, self._in_step = fresh.cluster, epoch, fresh.seq, True
                self._kept = dict(kinds)
                log.info("loaded the cluster's state", epoch=epoch, nodes=len(self.cluster.nodes))
                self._announce()
                gc.freeze()  # A full collection would walk all of this, in the middle of some call.
                if self._lacks_pods():
                    self._in_step = False
                    self._set_trouble(LOADING_PODS)
                    await self._load(epoch, self.seq)

    def _lacks_pods(self) -> bool:
        return not self.keeps_pods and self._needs_pods is not None and self._needs_pods(self.cluster)

    async def _read_up_to(self, seq: int) -> None:
        while self._in_step and self.seq < seq:
            entries = await self._store.read(self.seq, block=False)
            self._apply(entries)
            if not entries:
                self._lose_step()

    def _apply(self, entries: Iterable[Entry]) -> None:
        """Entries also come back with each write, so one may arrive twice."""
        for entry in entries:
            if not self._in_step or entry.epoch != self.epoch or entry.seq > self.seq + 1:
                self._lose_step()
                return
            if entry.seq > self.seq:
                apply_changes(self.cluster, self._kept, entry.changes)
                self.seq = entry.seq
                self._announce()
                if self._lacks_pods():
                    self._in_step = False
                    self._set_trouble(LOADING_PODS)
                    return

    def _lose_step(self) -> None:
        self._in_step = False
        self._set_trouble("reloading, because the stream was trimmed or replaced")

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def _set_trouble(self, trouble: str) -> None:
        if trouble and trouble != self._trouble:
            (log.warning if self.loaded or "Redis is" in trouble else log.info)(trouble)
        self._trouble = trouble


def apply_changes(
    cluster: Cluster,
    kinds: Mapping[str, Kind[Any]],
    changes: Iterable[Change],
    earlier: Cluster | None = None,
) -> None:
    """Records that `earlier` has too are shared with it, so that a reload does not double the memory."""
    for name, key, value in changes:
        if (kind := kinds.get(name)) is None:
            continue  # Not needed here, or from a later release.
        try:
            record = None if value == NULL else msgspec.json.decode(value, type=kind.type)
        except (msgspec.DecodeError, RecursionError) as error:
            log.error("skipped an unreadable record in Redis", kind=name, key=key, cause=str(error))
            continue
        if earlier and (known := earlier.all(kind).get(key)) == record:
            record = known
        elif isinstance(record, Pod):
            record = with_shared_values(record, len(cluster.all(kind)))
        cluster.put(kind, key, record)
