"""A live cluster as the source."""

import asyncio

from moorage.kube.api import Api, ApiError
from moorage.kube.objects.pod import reduce_pod
from moorage.kube.resources import RESOURCES
from moorage.model.kinds import PODS
from moorage.model.pod import Pod
from moorage_watcher.outbox import Outbox
from moorage_watcher.reflector import Reflector


class ApiSource:
    live = True

    def __init__(self, api: Api) -> None:
        self._api = api
        self._reflectors = [Reflector(api, resource) for resource in RESOURCES.values()]

    async def run(self, outbox: Outbox) -> None:
        async with asyncio.TaskGroup() as tasks:
            for reflector in self._reflectors:
                tasks.create_task(reflector.run(outbox))

    def current_at(self) -> float | None:
        return min(reflector.current_at or 0 for reflector in self._reflectors) or None

    def problem(self) -> str:
        return next((reflector.problem for reflector in self._reflectors if reflector.problem), "")

    async def confirms(self, asked: Pod, watched: Pod | None) -> bool:
        """Ask the API server. A watch cannot say how far behind it is, and expiries are rare."""
        try:
            actual = reduce_pod(await self._api.get(RESOURCES[PODS].path(asked.namespace, asked.name)))
        except ApiError as error:
            # 400 is for a name that no pod could have, which only a hand-written request holds.
            return error.status in (400, 404) and watched is None
        return watched == (actual if actual.uid == asked.uid else None)
