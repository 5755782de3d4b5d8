"""The sandbox's objects in memory, and when they last changed in a way that matters."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from moorage_cli.sandbox.client import Client, Object
from moorage_cli.sandbox.placements import DELETION_COST
from moorage_cli.simulate.objects import WORKLOADS, Name, name_of

_KINDS = ("Node", "Pod", "PersistentVolumeClaim", "StorageClass", "Event", *WORKLOADS)
_FIELDS = {"Event": "reason=FailedCreate"}


class Mirror:
    def __init__(self) -> None:
        self.objects: dict[str, dict[Name, Object]] = {kind: {} for kind in _KINDS}
        self.watches: list[asyncio.Task[None]] = []
        self._changed_at = time.monotonic()

    def all(self, *kinds: str) -> list[Object]:
        return [item for kind in kinds for item in self.objects[kind].values()]

    def failures(self) -> dict[Name, str]:
        """Why a workload's controller cannot create its pods."""
        about = ((event["involvedObject"], event["message"]) for event in self.all("Event"))
        return {Name(each["kind"], each["namespace"], each["name"]): message for each, message in about}

    def quiet_seconds(self) -> float:
        """The time since the last change. Raises if a watch has broken, which would pass for quiet."""
        for watch in self.watches:
            if watch.done():
                watch.result()
        return time.monotonic() - self._changed_at

    def touch(self) -> None:
        self._changed_at = time.monotonic()

    def take(self, kind: str, event: str, item: Object) -> None:
        item["kind"] = kind  # The items of a list have none.
        old = self.objects[kind].pop(name_of(item), None)
        if event != "DELETED":
            self.objects[kind][name_of(item)] = item
        if event == "DELETED" or old is None or _essence(old) != _essence(item):
            self.touch()


@asynccontextmanager
async def run_mirror(client: Client) -> AsyncIterator[Mirror]:
    mirror = Mirror()

    async def follow(kind: str) -> None:
        async for event, item in client.watch(kind, fields=_FIELDS.get(kind, "")):
            mirror.take(kind, event, item)

    for kind in _KINDS:  # A watch does not say when its first listing is through.
        for item in () if kind in _FIELDS else await client.list(kind):
            mirror.take(kind, "ADDED", item)
    mirror.watches = [asyncio.create_task(follow(kind)) for kind in _KINDS]
    try:
        yield mirror
    finally:
        for watch in mirror.watches:
            watch.cancel()
        await asyncio.gather(*mirror.watches, return_exceptions=True)


def _essence(item: Object) -> object:
    """The object less what changes for ever: an Event's count, and the annotation that wakes a pod."""
    metadata = item["metadata"]
    if item["kind"] == "Event":
        return None
    if item["kind"] != "Pod":
        return metadata["resourceVersion"]
    cost = metadata.get("annotations", {}).get(DELETION_COST)
    return item["spec"].get("nodeName"), item["status"], metadata.get("deletionTimestamp"), cost
