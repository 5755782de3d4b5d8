"""A small copy of the cluster that comes straight from the API server."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NoReturn

from moorage.cluster.kind import Kind
from moorage.cluster.kinds import SOURCE, SOURCE_KEY
from moorage.cluster.source import SourceStatus
from moorage.cluster.state import Cluster
from moorage.framework.watching.discovery import Discovery
from moorage.framework.watching.outbox import Outbox
from moorage.framework.watching.reflector import Reflector
from moorage.kube.api import Api
from moorage.kube.resource import Resource
from moorage.store.replica import apply_changes


class DirectWatch:
    def __init__(self, api: Api, resources: Iterable[Resource], urgent: Kind[Any], *, may_rest: bool) -> None:
        """While there is a record of the kind `urgent`, no watch rests."""
        self.cluster = Cluster()
        self.cluster.put(SOURCE, SOURCE_KEY, SourceStatus("open", 0, live=True))
        discovery, self._urgent = Discovery(api), self.cluster.all(urgent)
        self._reflectors = {
            each.records: Reflector(api, each, discovery, may_rest=lambda _: may_rest and not self._urgent)
            for each in resources
        }
        self._kinds = {kind.name: kind for kind in self._reflectors}
        self._outbox = Outbox()
        self._changed = asyncio.Event()

    def current_at(self) -> float:
        """The Unix time up to which `cluster` has every change. It is 0 until all kinds are listed."""
        self._apply()
        return min(each.current_at or 0 for each in self._reflectors.values())

    def is_fresh(self, max_age: float) -> bool:
        self._apply()
        return all(time.time() - (each.alive_at or 0) <= max_age for each in self._reflectors.values())

    def problem(self) -> str:
        return next((each.problem for each in self._reflectors.values() if each.problem), "")

    async def changed(self, timeout: float) -> None:
        """Return after the next change, or after the timeout."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._changed.wait()

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            for reflector in self._reflectors.values():
                tasks.create_task(reflector.run(self._outbox))
            while True:
                await self._outbox.filled.wait()
                self._outbox.filled.clear()
                self._apply()

    def _apply(self) -> None:
        if changes := self._outbox.take(len(self._outbox)):
            apply_changes(self.cluster, self._kinds, changes)
            for each in self._reflectors.values() if self._urgent else ():
                each.hurry()
            self._changed.set()
            self._changed = asyncio.Event()
