"""A live cluster as the source."""

import asyncio
from functools import partial
from operator import and_

from moorage.cluster.kinds import PODS
from moorage.cluster.pod import Pod
from moorage.cluster.reading.meta import MALFORMED
from moorage.cluster.reading.pod import reduce_pod
from moorage.cluster.volumes import CLAIMS, Claim
from moorage.features.registry import FEATURES, RESOURCES
from moorage.framework.config import Config, MetricsSettings
from moorage.framework.watching.discovery import Discovery
from moorage.framework.watching.metrics import MetricsPoller
from moorage.framework.watching.outbox import Outbox
from moorage.framework.watching.reflector import Reflector
from moorage.kube.api import Api, ApiError
from moorage.store.replica import Replica
from moorage_watcher.source import WatchedClaim

ABSENT = (400, 404)
"""400 is for a name that no object could have, which only a hand-written request holds."""


class ApiSource:
    live = True

    def __init__(self, api: Api) -> None:
        self._api = api
        self._restored = asyncio.Event()
        discovery = Discovery(api)
        # Only empty CRDs are watched at rest. A pod may be waiting for the first claim or the first Job.
        self._reflectors: list[Reflector] = []
        self._reflectors += (
            Reflector(
                api,
                each,
                discovery,
                on_restore=self._restored.set,
                may_rest=partial(and_, each.optional),
                peers=self._reflectors,
            )
            for each in RESOURCES.values()
        )

    async def run(self, outbox: Outbox) -> None:
        """Once one kind shows that etcd was restored, all are listed again. Not all of them could tell."""
        while True:
            self._restored.clear()
            async with asyncio.TaskGroup() as tasks:
                running = [tasks.create_task(reflector.run(outbox)) for reflector in self._reflectors]
                await self._restored.wait()
                for task in running:
                    task.cancel()

    async def poll(self, outbox: Outbox, replica: Replica, config: Config) -> None:
        poller = MetricsPoller(self._api, config.section(MetricsSettings))
        await poller.run(outbox, replica, lambda cluster: FEATURES.needed_metrics(cluster, config))

    def current_at(self) -> float | None:
        return min(reflector.alive_at or 0 for reflector in self._reflectors) or None

    def problem(self) -> str:
        return next((reflector.problem for reflector in self._reflectors if reflector.problem), "")

    def absent(self) -> tuple[str, ...]:
        pairs = zip(RESOURCES.values(), self._reflectors, strict=True)
        return tuple(
            each.records.name for each, watch in pairs if watch.is_absent and each.group == "moorage.dev"
        )

    async def confirms(self, asked: Pod, watched: Pod | None, *claims: WatchedClaim) -> bool:
        """Ask the API server. A watch cannot say how far behind it is, and expiries are rare."""
        try:
            # A claim's selected node takes over from the hold, and comes by another watch.
            return await self._confirms_pod(asked, watched) and all(
                [await self._confirms_claim(asked.namespace, name, claim) for name, claim in claims]
            )
        except MALFORMED:  # The hold stays, as it does without an answer.
            return False

    async def _confirms_pod(self, asked: Pod, watched: Pod | None) -> bool:
        try:
            actual = reduce_pod(await self._api.get(RESOURCES[PODS].path(asked.namespace, asked.name)))
        except ApiError as error:
            return error.status in ABSENT and watched is None
        return watched == (actual if actual.uid == asked.uid else None)

    async def _confirms_claim(self, namespace: str, name: str, watched: Claim | None) -> bool:
        try:
            claims = RESOURCES[CLAIMS]
            return bool(watched == claims.reduce(await self._api.get(claims.path(namespace, name))))
        except ApiError as error:
            return error.status in ABSENT and watched is None
