"""Notes which schedulers call, so that the controller acts only on pods that Moorage places."""

import asyncio
import time
from typing import NoReturn

from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.cluster.timestamp import unix_time
from moorage.framework.schedulers import (
    REACHABLE,
    RESOLUTION_SECONDS,
    SCHEDULER_CALLS,
    SchedulerCall,
    call_keys,
)
from moorage.store.transaction import Transactions, Write

MAX_RECORDS = 1000
RETRY_SECONDS = 1
OUTAGE_SECONDS = 3
"""Gateways ask for the summary several times a second, so a pause this long is an outage."""


class Calls:
    def __init__(self, transactions: Transactions) -> None:
        self._transactions = transactions
        self._unwritten: dict[str, SchedulerCall] = {}
        self._noted = asyncio.Event()
        self._polled_at = self._reachable_since = 0.0

    def note(self, pod: Pod, stamp: int) -> None:
        """The call does not wait for the write."""
        self._note(call_keys(pod)[-1], SchedulerCall(stamp, unix_time(pod.created)))

    def note_poll(self) -> None:
        """A pod that was bound without a call says nothing of its scheduler if no call could have come."""
        now = time.time()
        if now - self._polled_at > OUTAGE_SECONDS:
            self._reachable_since = now
        self._polled_at = now
        self._note(REACHABLE, SchedulerCall(int(now * 1e6), int(self._reachable_since)))

    def _note(self, key: str, call: SchedulerCall) -> None:
        if self._is_news(key, call, self._transactions.replica.cluster):
            last = self._unwritten.get(key)
            if call.created >= last.created if last else len(self._unwritten) < MAX_RECORDS:
                self._unwritten[key] = call
                self._noted.set()

    async def keep_written(self) -> NoReturn:
        while True:
            await self._noted.wait()
            self._noted.clear()
            while self._unwritten:
                if self._transactions.replica.outage():
                    await asyncio.sleep(RETRY_SECONDS)
                else:
                    await self._write(*self._unwritten.popitem())

    async def _write(self, key: str, call: SchedulerCall) -> None:
        def decide(cluster: Cluster) -> Write[None] | None:
            if not self._is_news(key, call, cluster):
                return None
            return Write(None, [(SCHEDULER_CALLS, key, call)], takes_room=False)

        await self._transactions.transact(call.stamp, decide, lambda _: None)

    def _is_news(self, key: str, call: SchedulerCall, cluster: Cluster) -> bool:
        records = cluster.all(SCHEDULER_CALLS)
        known = records.get(key)
        return call.created >= known.created + RESOLUTION_SECONDS if known else len(records) < MAX_RECORDS
