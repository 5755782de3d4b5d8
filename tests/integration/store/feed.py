"""Publishes to a real Redis by hand, so that a test decides when each event arrives."""

import secrets
import time

import msgspec

from moorage.cluster.kinds import PODS, SOURCE, SOURCE_KEY
from moorage.cluster.source import SourceStatus
from moorage.features.registry import KINDS, reduce_manifest
from moorage.store.replica import Replica


class Feed:
    def __init__(self, store, *, live=False):
        self.store = store
        self.token = secrets.token_hex(4)
        self.epoch = ""
        self._live = live

    async def begin(self):
        assert await self.store.lease("watcher", self.token, "take", 600)
        self.epoch = (await self.store.begin(self.token, secrets.token_hex(4))).epoch

    async def open(self, *manifests, phase="open"):
        await self.begin()
        status = SourceStatus(phase, time.time(), self._live)
        await self.publish(*map(reduce_manifest, manifests), (SOURCE, SOURCE_KEY, status), phase=phase)
        return self

    async def publish(self, *changes, phase="open"):
        encoded = [(kind.name, key, msgspec.json.encode(record)) for kind, key, record in changes]
        await self.store.publish(self.token, self.epoch, phase, encoded)

    async def show(self, pod):
        await self.publish((PODS, pod.key, pod))

    async def replica(self):
        replica = Replica(self.store, KINDS, max_age=3600)
        await catch_up(replica)
        return replica


async def catch_up(replica):
    for _ in range(1000):
        await replica.step()
        position = await replica._store.position()
        if (replica.epoch, replica.seq) == (position.epoch, position.seq):
            return
    raise AssertionError("the replica never caught up")
