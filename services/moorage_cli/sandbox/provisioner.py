"""Stands in for CSI provisioners: makes a volume for each claim with a selected node, and deletes it after.

As open-local's driver it calls Moorage's allocation route. As `CAPACITY_DRIVER` it keeps each
CSIStorageCapacity up to date, late. It checks no space itself, so a node that is overfilled shows.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import aiohttp
import structlog

from moorage.cluster.quantity import amount
from moorage.features.storage.records import OPEN_LOCAL_DRIVERS, SELECTED_NODE
from moorage.kube.api import ApiError
from moorage_cli.sandbox.api_server import ApiServer
from moorage_cli.sandbox.client import Client, Object, connect
from moorage_cli.sandbox.storage import HOSTNAME, made_up_volume

CAPACITY_DRIVER = "sandbox.moorage.dev"
"""A stand-in driver whose free space is in CSIStorageCapacity objects named CLASS.NODE, in `default`."""

_FIGURE_DELAY_SECONDS = 0.5
_RETRY_SECONDS = 0.5
_DRIVER_TIMEOUT = aiohttp.ClientTimeout(total=10)
_FAILURES = (aiohttp.ClientError, ApiError, TimeoutError)

log = structlog.get_logger()


@asynccontextmanager
async def run_provisioner(server: ApiServer, gateway_url: str) -> AsyncIterator[None]:
    async with (
        connect(server) as client,
        aiohttp.ClientSession(gateway_url, timeout=_DRIVER_TIMEOUT) as gateway,
    ):
        task = asyncio.create_task(_Provisioner(client, gateway).run())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])


class _Provisioner:
    def __init__(self, client: Client, gateway: aiohttp.ClientSession) -> None:
        self._client = client
        self._gateway = gateway
        self._latest: dict[str, Object] = {}  # By UID, while a task is at work on the object.
        self._publishing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as self._tasks:
            self._tasks.create_task(self._follow("PersistentVolumeClaim", self._provision))
            self._tasks.create_task(self._follow("PersistentVolume", self._reclaim))

    async def _follow(self, kind: str, tend: Callable[[Object], Awaitable[None]]) -> None:
        while True:
            try:
                async for event, item in self._client.watch(kind):
                    uid = item["metadata"]["uid"]
                    if event == "DELETED":
                        self._latest.pop(uid, None)
                        continue
                    if uid not in self._latest:
                        self._tasks.create_task(self._until_done(uid, tend))
                    self._latest[uid] = item
            except _FAILURES as error:
                log.warning("provisioner stand-in is watching again", cause=str(error))
            await asyncio.sleep(_RETRY_SECONDS)

    async def _until_done(self, uid: str, tend: Callable[[Object], Awaitable[None]]) -> None:
        while item := self._latest.get(uid):
            try:
                await tend(item)
            except _FAILURES as error:
                if not _is_overtaken(error):
                    await asyncio.sleep(_RETRY_SECONDS)
                    continue
            if self._latest.get(uid) is item:
                del self._latest[uid]

    async def _provision(self, claim: Object) -> None:
        metadata, spec = claim["metadata"], claim["spec"]
        node = metadata.get("annotations", {}).get(SELECTED_NODE)
        if (
            not node
            or spec.get("volumeName")
            or "deletionTimestamp" in metadata
            or not spec.get("storageClassName")
        ):
            return
        storage_class = await self._client.get("StorageClass", spec["storageClassName"])
        driver, attributes = storage_class["provisioner"], storage_class.get("parameters", {})
        if driver in OPEN_LOCAL_DRIVERS and not attributes.get("vgName"):
            attributes = await self._allocate(claim, node, attributes)
        if attributes is not None and driver in (*OPEN_LOCAL_DRIVERS, CAPACITY_DRIVER):
            self._publish_later(
                await self._client.create(made_up_volume(claim, node, driver, attributes)), -1
            )

    async def _allocate(self, claim: Object, node: str, attributes: dict[str, str]) -> dict[str, str] | None:
        """Return the attributes with the pool that Moorage chose, or None after giving up the node."""
        metadata, volume_type = claim["metadata"], attributes.get("volumeType", "")
        path = f"/apis/scheduling/{metadata['namespace']}/persistentvolumeclaims/{metadata['name']}"
        async with self._gateway.post(path, params={"volumeType": volume_type, "nodeName": node}) as response:
            if "Insufficient" not in await response.text():
                response.raise_for_status()
                answer = await response.json()
                pool = (
                    {"vgName": answer["vgName"]} if volume_type == "LVM" else {volume_type: answer["device"]}
                )
                return attributes | pool
        changes = {"resourceVersion": metadata["resourceVersion"], "annotations": {SELECTED_NODE: None}}
        await self._client.patch(
            "PersistentVolumeClaim", metadata["name"], {"metadata": changes}, metadata["namespace"]
        )
        return None

    async def _reclaim(self, volume: Object) -> None:
        metadata, spec = volume["metadata"], volume["spec"]
        is_ours = spec.get("csi", {}).get("driver") in (*OPEN_LOCAL_DRIVERS, CAPACITY_DRIVER)
        is_due = volume["status"]["phase"] == "Released" and spec["persistentVolumeReclaimPolicy"] == "Delete"
        if is_ours and is_due and "deletionTimestamp" not in metadata:
            await self._client.delete("PersistentVolume", metadata["name"])
            self._publish_later(volume, +1)

    def _publish_later(self, volume: Object, sign: int) -> None:
        if volume["spec"]["csi"]["driver"] == CAPACITY_DRIVER:
            self._tasks.create_task(self._publish(volume["spec"], sign))

    async def _publish(self, spec: Object, sign: int) -> None:
        await asyncio.sleep(_FIGURE_DELAY_SECONDS)
        (term,) = spec["nodeAffinity"]["required"]["nodeSelectorTerms"]
        node = next(each["values"][0] for each in term["matchExpressions"] if each["key"] == HOSTNAME)
        name, size = f"{spec['storageClassName']}.{node}", amount("storage", spec["capacity"]["storage"])
        try:
            async with self._publishing[name]:
                free = amount("storage", (await self._client.get("CSIStorageCapacity", name))["capacity"])
                await self._client.patch(
                    "CSIStorageCapacity", name, {"capacity": str(max(0, free + sign * size))}
                )
        except _FAILURES as error:
            if not _is_overtaken(error):
                log.warning("provisioner stand-in left a figure as it was", name=name, cause=str(error))


def _is_overtaken(error: Exception) -> bool:
    """The object has changed or gone, and its next event is acted on."""
    return isinstance(error, ApiError) and error.is_race
