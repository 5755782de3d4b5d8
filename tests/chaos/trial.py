"""One burst with one fault in it, and the auditor's verdict."""

import asyncio
import json
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from random import Random

import aiohttp

from tests.chaos.audit.limits import breaches
from tests.chaos.audit.listing import PATHS, take_listing
from tests.chaos.audit.placement import unplaced
from tests.chaos.audit.queues import history_errors
from tests.chaos.audit.replicas import differences, leftover_holds
from tests.chaos.burst import Burst
from tests.chaos.estate import set_limits

PLACEMENT_SECONDS = 60
"""Far below the five minutes after which the scheduler would retry a parked pod by itself."""
QUIET_SECONDS = 20
"""Below the 30 s after which a leaked hold would expire."""


@dataclass(frozen=True)
class Timing:
    """Seconds from when the fault was over, with every process running again."""

    ready: float
    placed: float


class Trial:
    """What a fault has to work with."""

    def __init__(self, rig, seed):
        self.rig = rig
        self.random = Random(seed)
        self.burst = Burst(rig.client, self.random, str(seed))
        self.cleanup = AsyncExitStack()
        self._extra = 0

    async def run(self, fault):
        """Raises AssertionError with what the auditor found."""
        async with self.cleanup:
            self.cleanup.push_async_callback(self._clear)
            await fault(self)
            over = time.monotonic()
            ready, placed = await asyncio.gather(_timed(self._recover()), _timed(self.all_placed()))
            await self.raise_limits()
            await self.all_placed()
            await self._until_none(self._unsettled, QUIET_SECONDS)
            assert not (lines := await self._unplaced()), lines
            for service in self.rig.services:
                assert "Traceback" not in service.log(), f"see {service.command.log}"
            return Timing(ready - over, placed - over)

    async def go_on(self):
        """The second wave, after which some pods leave and those that wait get their room."""
        await self.burst.second_wave()
        # Only pods that the auditor has counted leave, or their going could hide a limit that was passed.
        await self.burst.make_room((await self.checked_listing())["pods"].values())

    async def raise_limits(self):
        """The scheduler sees no event in this, so only the controller can get the waiting pods placed."""
        self._extra += 1
        await set_limits(self.rig.client, self._extra)

    async def listing(self):
        return await take_listing(self.rig.session)

    async def checked_listing(self):
        listing = await self.listing()
        assert not (passed := breaches(listing)), passed
        return listing

    async def all_placed(self):
        await self._until_none(self._unplaced, PLACEMENT_SECONDS)

    async def _recover(self):
        """Kubernetes backs off for minutes from a ReplicaSet whose pods were refused, unless it changes."""
        await self.rig.wait_ready()
        for each in await self.rig.client.list("ReplicaSet"):
            if any(
                condition["type"] == "ReplicaFailure" for condition in each["status"].get("conditions", ())
            ):
                change = {"metadata": {"annotations": {"example.com/retry": "now"}}}
                await self.rig.client.patch("ReplicaSet", each["metadata"]["name"], change)

    async def _clear(self):
        await self.burst.clear()
        await set_limits(self.rig.client, 0)
        await self._until_none(self._unsettled, QUIET_SECONDS)  # Or the next burst could outrun that.

    async def _unplaced(self):
        return unplaced(await self.checked_listing())

    async def _unsettled(self):
        listing, copies = await self.checked_listing(), {"Redis": await self._stored()}
        watcher = await self.rig.leader("watcher")  # A standby keeps no replica.
        for service in self.rig.services:
            if service.probe_port and (service.kind != "watcher" or service is watcher):
                copies[service.name] = await service.records()
        lines = [
            f"{name}: {line}"
            for name, records in copies.items()
            for line in (*differences(listing, records), *leftover_holds(records))
        ]
        return [*lines, *history_errors(listing)]

    async def _stored(self):
        async with self.rig.redis.primary.client() as redis:
            hashes = {kind: await redis.hgetall(f"moorage:v1:{kind}") for kind in (*PATHS, "holds")}
        return {
            kind: {key: json.loads(text) for key, text in found.items()} for kind, found in hashes.items()
        }

    async def _until_none(self, find, seconds):
        deadline, found = time.monotonic() + seconds, ["no answer"]
        while time.monotonic() < deadline:
            with suppress(aiohttp.ClientError, ConnectionError):  # Something is still starting.
                if not (found := await find()):
                    return
            await asyncio.sleep(0.25)
        raise AssertionError(f"after {seconds} s: {found[:10]}")


async def _timed(waiting):
    await waiting
    return time.monotonic()
