"""Recent decisions, in a capped stream. No call waits for one to be written."""

import asyncio
import time
from collections import OrderedDict, deque
from collections.abc import Mapping
from contextlib import suppress

import msgspec
import structlog

from moorage.model.decision import Decision
from moorage.state.store import PREFIX, Store, StoreError, _checked

DECISIONS = PREFIX + "decisions"
KEPT = 2000
FLUSH_SECONDS = 0.2
REPEAT_SECONDS = 60
"""Volcano asks the same every second, which would soon push everything else out."""


class DecisionLog:
    def __init__(self, store: Store) -> None:
        self._redis = store._redis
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
        if after:
            entries = await _checked(self._redis.xrange(DECISIONS, f"({after}", "+", count))
        else:
            entries = reversed(await _checked(self._redis.xrevrange(DECISIONS, count=count)))
        return [
            (identity.decode(), msgspec.json.decode(fields[b"decision"], type=Decision))
            for identity, fields in entries
        ]

    async def _write(self) -> None:
        while self._unwritten:
            await asyncio.sleep(FLUSH_SECONDS)
            pipeline = self._redis.pipeline(transaction=False)
            while self._unwritten:
                pipeline.xadd(
                    DECISIONS, {"decision": msgspec.json.encode(self._unwritten.popleft())}, maxlen=KEPT
                )
            with suppress(StoreError):  # They are only a record, and the replica reports the outage.
                await _checked(pipeline.execute())
