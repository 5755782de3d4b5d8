"""Removes the holds and other grants that are over. Only the watcher can tell that a watch is current."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import islice
from typing import NoReturn, Protocol

import structlog
from prometheus_client import Counter

from moorage.cluster.grant import Grant
from moorage.cluster.pod import Pod
from moorage.cluster.volumes import CLAIMS
from moorage.features.registry import FEATURES, GRANT_KINDS
from moorage.framework.holds import ATTEMPT_KINDS, AttemptRecord, Hold
from moorage.store.client import MAX_CHANGES, Store, StoreError
from moorage.store.pacing import repeat
from moorage.store.replica import Replica
from moorage_watcher.source import WatchedClaim

log = structlog.get_logger()

PAUSE_SECONDS = 0.2
"""A bound pod's hold has stopped counting already, so nobody waits for this."""
EXPIRY_PAUSE_SECONDS = 0.5
MISSING_SECONDS = 2
"""How long the watch gets to show a filtered pod, before the API server is asked whether it has gone."""

EXPIRED = Counter("moorage_holds_expired", "Holds whose pod was neither bound nor failed in time.")


class Confirm(Protocol):
    """A source's `confirms`."""

    async def __call__(self, asked: Pod, watched: Pod | None, *claims: WatchedClaim) -> bool: ...


class Reaper:
    def __init__(
        self, store: Store, token: str, epoch: str, replica: Replica, confirms: Confirm, ttl: float
    ) -> None:
        self._store = store
        self._token = token
        self._epoch = epoch
        self._replica = replica
        self._confirms = confirms
        self._ttl = ttl
        self._keepers = [new() for feature in FEATURES.all for new in feature.hold_keepers]

    async def run(self) -> None:
        # Apart, so that a slow API server delays only the expiries.
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._repeat(self.reap, PAUSE_SECONDS))
            tasks.create_task(self._repeat(self.expire, EXPIRY_PAUSE_SECONDS))

    async def reap(self, now: float) -> None:
        cluster = self._replica.cluster
        over = (
            (kind, key, grant)
            for kind in GRANT_KINDS
            for key, grant in cluster.all(kind).items()
            if grant.is_over(cluster, now) and not self._is_kept(grant, now)
        )
        if batch := list(islice(over, MAX_CHANGES)):
            await self._store.release(self._token, self._epoch, batch)

    async def expire(self, now: float) -> None:
        cluster = self._replica.cluster
        for kind in ATTEMPT_KINDS:
            for each in [each for each in cluster.all(kind).values() if self._is_in_doubt(each, now)]:
                # The watch may have shown its pod while the API server was asked about the one before.
                if (
                    self._is_in_doubt(each, now)
                    and not self._is_kept(each, now)
                    and await self._is_current(each.pod)
                ):
                    await self._store.release(self._token, self._epoch, [(kind, each.pod.uid, each)])
                    if isinstance(each, Hold) and each.is_overdue(cluster, now, self._ttl):
                        EXPIRED.inc()
                        log.info("a hold expired", pod=each.pod.key)

    def _is_kept(self, grant: Grant, now: float) -> bool:
        return any(keeps(grant, self._replica.cluster, now) for keeps in self._keepers)

    def _is_in_doubt(self, stamp: AttemptRecord, now: float) -> bool:
        """A pod that goes during a reload, or before it was published, is never seen to be deleted."""
        cluster = self._replica.cluster
        # One without a creation time was written by hand, and no watch will ever show it.
        should_show = cluster.source is not None and cluster.source.live and bool(stamp.pod.created)
        is_missing = now - stamp.at >= MISSING_SECONDS and cluster.watched(stamp.pod) is None
        return (should_show and is_missing) or stamp.is_overdue(cluster, now, self._ttl)

    async def _is_current(self, pod: Pod) -> bool:
        cluster = self._replica.cluster
        claims = [(name, cluster.get(CLAIMS, pod.namespace, name)) for name in pod.claims]
        return await self._confirms(pod, cluster.watched(pod), *claims)

    async def _repeat(self, step: Callable[[float], Awaitable[None]], pause: float) -> NoReturn:
        async def once() -> None:
            with suppress(StoreError):  # The publisher reports it, and the next round finds the same holds.
                await step(time.time())

        await repeat(self._replica, once, pause)
