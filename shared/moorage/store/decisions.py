"""Recent decisions, in a capped stream. No call waits for one to be written."""

import asyncio
import time
from collections import OrderedDict, deque
from collections.abc import Mapping
from contextlib import suppress

import msgspec
import structlog
from msgspec import field

from moorage.cluster.record import Record
from moorage.store.client import Store, StoreError

KEPT = 2000
FLUSH_SECONDS = 0.2
REPEAT_SECONDS = 60
"""Volcano asks the same every second, which would soon push everything else out."""


class Decision(Record, frozen=True):
    at: float
    verb: str
    subject: str
    """A pod's or a job's `namespace/name`."""
    outcome: str
    reasons: dict[str, int] = field(default_factory=dict)
    """How many nodes were rejected for each."""
    request_id: str = ""


class DecisionLog:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._unwritten: deque[Decision] = deque(maxlen=KEPT)
        self._last: OrderedDict[tuple[str, str], Decision] = OrderedDict()
        self._flush: asyncio.Task[None] | None = None

    def note(self, verb: str, subject: str, outcome: str, reasons: Mapping[str, int] | None = None) -> None:
        now, last = time.time(), self._last.get((verb, subject))
        if last and last.outcome == outcome and now - last.at < REPEAT_SECONDS:
            return
        request_id = structlog.contextvars.get_contextvars().get("request_id", "")
        decision = self._last[verb, subject] = Decision(
            round(now, 3), verb, subject, outcome, dict(reasons or {}), request_id
        )
        if len(self._last) > KEPT:
            self._last.popitem(last=False)
        self._unwritten.append(decision)
        if self._flush is None or self._flush.done():
            self._flush = asyncio.create_task(self._write())

    async def recent(self, count: int, after: str = "") -> list[tuple[str, Decision]]:
        """The last so many with their ids, oldest first; or the first so many after an id."""
        entries = await self._store.decisions(count, after)
        return [(identity, msgspec.json.decode(text, type=Decision)) for identity, text in entries]

    async def _write(self) -> None:
        while self._unwritten:
            await asyncio.sleep(FLUSH_SECONDS)
            batch = [msgspec.json.encode(decision) for decision in self._unwritten]
            self._unwritten.clear()
            with suppress(StoreError):  # They are only a record, and the replica reports the outage.
                await self._store.add_decisions(batch, KEPT)
