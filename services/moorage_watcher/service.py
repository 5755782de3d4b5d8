"""The watcher."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from prometheus_client import Gauge

from moorage.cluster.metrics import METRICS_KINDS
from moorage.errors import UserError
from moorage.features.registry import FEATURES, KINDS, RESOURCES, read_records
from moorage.framework.config import Config
from moorage.framework.watching.outbox import Outbox
from moorage.kube.api import Api
from moorage.kube.connect import find_kubeconfig
from moorage.service.server import Address, run_service
from moorage.store.client import Store
from moorage.store.leadership import Leadership, Term
from moorage.store.replica import Replica
from moorage_watcher.api_source import ApiSource
from moorage_watcher.file_source import FileSource
from moorage_watcher.publisher import Publisher
from moorage_watcher.reaper import Reaper
from moorage_watcher.source import Source


class Watcher:
    def __init__(self, store: Store, new_source: Callable[[], Source], config: Config) -> None:
        self.leadership = Leadership(store, "watcher")
        self._store = store
        self._new_source = new_source
        self._config = config
        self._leading: tuple[Source, Publisher] | None = None

    def problem(self) -> str:
        """A standby is ready as long as it could take over."""
        if self.leadership.problem or not self.leadership.leading:
            return self.leadership.problem
        if self._leading is None:
            return "taking over"
        source, publisher = self._leading
        listed = source.current_at() is not None and publisher.phase != "listing"
        return source.problem() or publisher.problem or ("" if listed else "listing the cluster")

    async def run(self) -> None:
        await self.leadership.run(self._lead)

    async def _lead(self, term: Term) -> None:
        self._leading = None
        store, holds = self._store, self._config.holds
        position = await store.begin(term.token, secrets.token_hex(8))
        outbox = Outbox()
        for kind in (*RESOURCES, *METRICS_KINDS):
            async for page in store.scan(kind):
                outbox.assume(page)
        source = self._new_source()
        publisher = Publisher(store, term.token, position, source, holds.settle)
        replica = Replica(store, KINDS, self._config.max_state_age, pace=0.1)
        self._leading = source, publisher
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(source.run(outbox))
            tasks.create_task(source.poll(outbox, replica, self._config))
            tasks.create_task(publisher.run(outbox))
            tasks.create_task(replica.follow())
            tasks.create_task(
                Reaper(store, term.token, position.epoch, replica, source.confirms, holds.ttl).run()
            )
            for record in (each for feature in FEATURES.all for each in feature.recorders):
                tasks.create_task(record(store, term.token, position.epoch, replica, self._config))


async def serve(
    address: Address, redis_url: str, kubeconfig: Path | None, files: Sequence[Path], config: Config
) -> None:
    if kubeconfig and files:
        raise UserError("pass --kubeconfig or --cluster, not both")
    async with AsyncExitStack() as stack:
        new_source: Callable[[], Source]
        if files:
            read_records(files)  # At the start a bad file is an error. Later it only keeps the last state.
            new_source = partial(FileSource, files)
        else:
            new_source = partial(ApiSource, await stack.enter_async_context(Api(find_kubeconfig(kubeconfig))))
        watcher = Watcher(await stack.enter_async_context(Store(redis_url)), new_source, config)
        Gauge("moorage_leader", "1 on the leading replica.").set_function(lambda: watcher.leadership.leading)
        await run_service(address, problem=watcher.problem, tasks=[watcher.run])
