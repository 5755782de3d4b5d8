"""Keeps on record whom each running job is charged to, for the workers that start after an edit to it."""

import asyncio
import time
from contextlib import suppress
from typing import NoReturn

import msgspec

from moorage.features.queues.records import QUEUE_POLICIES, STARTED_JOBS
from moorage.features.queues.started_jobs import unrecorded
from moorage.framework.config import Config
from moorage.store.client import MAX_CHANGES, Store, StoreError
from moorage.store.replica import Replica

PAUSE_SECONDS = 0.5
"""Running workers see an edit for themselves, so nobody waits for this."""


async def record_started_jobs(store: Store, token: str, epoch: str, replica: Replica, _: Config) -> NoReturn:
    while True:
        await asyncio.sleep(PAUSE_SECONDS)
        # After Redis was lost, the outage lasts until workers have written back the records that they know.
        if replica.epoch != epoch or replica.outage() or not replica.cluster.all(QUEUE_POLICIES):
            continue
        jobs = unrecorded(replica.cluster, int(time.time() * 1_000_000))
        changes = [(STARTED_JOBS.name, job.group.key, msgspec.json.encode(job)) for job in jobs]
        with suppress(StoreError):  # The publisher reports it, and the next round finds the same jobs.
            for start in range(0, len(changes), MAX_CHANGES):
                await store.publish(token, epoch, "open", changes[start : start + MAX_CHANGES])
