"""Writes the outbox to Redis under the leader's fence, and takes a new epoch through its phases."""

import asyncio
import time
from contextlib import suppress
from typing import NoReturn

import msgspec
import structlog

from moorage.backoff import Backoff
from moorage.cluster.kinds import SOURCE, SOURCE_KEY
from moorage.cluster.source import Phase, SourceStatus
from moorage.framework.watching.outbox import Outbox
from moorage.store.client import MAX_CHANGES, Change, Position, Store, StoreError
from moorage_watcher.source import Source

log = structlog.get_logger()

HEARTBEAT_SECONDS = 1
STARTING_POLL_SECONDS = 0.05
GAP_SECONDS = 0.02
"""The least time between writes. In a burst it gathers changes, since each write wakes every service."""


class Publisher:
    def __init__(self, store: Store, token: str, position: Position, source: Source, settle: float) -> None:
        self.phase = position.phase
        self.problem = ""
        self._store = store
        self._token = token
        self._epoch = position.epoch
        self._source = source
        self._opens_at = time.monotonic() + settle
        self._next_heartbeat = 0.0
        self._opened_at = round(time.time(), 3)

    async def run(self, outbox: Outbox) -> NoReturn:
        async for page in self._store.scan(SOURCE):  # The last leader's status.
            for _, _, value in page:
                with suppress(msgspec.DecodeError):
                    self._opened_at = (
                        msgspec.json.decode(value, type=SourceStatus).opened_at or self._opened_at
                    )
        while True:
            outbox.filled.clear()
            # Read before the outbox is drained: the status must not promise more than has been written.
            current_at, absent, owed = self._source.current_at(), self._source.absent(), len(outbox)
            while owed > 0 and (changes := outbox.take(MAX_CHANGES)):
                await self._publish(changes, self.phase)
                owed -= len(changes)
            if current_at is not None:
                await self._announce(current_at, absent)
            await asyncio.sleep(GAP_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(
                    HEARTBEAT_SECONDS if self.phase == "open" else STARTING_POLL_SECONDS
                ):
                    await outbox.filled.wait()

    async def _announce(self, current_at: float, absent: tuple[str, ...]) -> None:
        now = time.monotonic()
        phase: Phase = "open" if self.phase == "open" or now >= self._opens_at else "settling"
        if phase == self.phase and now < self._next_heartbeat:
            return
        status = SourceStatus(
            phase,
            round(current_at, 3),
            self._source.live,
            self._source.problem(),
            round(time.time(), 3),
            absent,
            self._opened_at,
        )
        await self._publish([(SOURCE.name, SOURCE_KEY, msgspec.json.encode(status))], phase)
        if phase != self.phase:
            log.info(f"the state is {phase}", epoch=self._epoch)
        self.phase, self._next_heartbeat = phase, now + HEARTBEAT_SECONDS

    async def _publish(self, changes: list[Change], phase: Phase) -> None:
        """Safe to repeat, since it sets values. A long outage ends the term, and this with it."""
        backoff = Backoff(0.05, 1)
        while True:
            try:
                await self._store.publish(self._token, self._epoch, phase, changes)
            except StoreError as error:
                if str(error) != self.problem:
                    log.warning("cannot publish; retrying", cause=str(error))
                self.problem = str(error)
                await backoff.sleep()
            else:
                self.problem = ""
                return
