import asyncio
from collections import Counter

import pytest

from moorage.cluster.quantity import amount
from moorage_cli.sandbox.provisioner import CAPACITY_DRIVER
from moorage_cli.sandbox.storage import report_volume_groups
from tests.unit.storage.builders import GI, capacity, csi_driver, new_claim, new_pod, storage_class

PARAMETERS = {"lvm": {"volumeType": "LVM"}, "named": {"volumeType": "LVM", "vgName": "a"}}


class Storage:
    """A site's storage. The classes are lvm and named of open-local, and csi, which publishes capacity."""

    def __init__(self, site):
        self.site, self.client = site, site.client

    async def give(self, nodes, size, of):
        if of == "csi":
            await self.client.create_all(capacity(node, size) for node in nodes)
        else:
            await asyncio.gather(
                *(report_volume_groups(self.client, node, {"a": size * GI}) for node in nodes)
            )

    async def add_pods(self, count, *sizes, of, on=""):
        """Pods web-0, web-1 and so on, with claims web-0-0, web-0-1 and so on, all at once."""
        manifests = []
        for name in (f"web-{number}" for number in range(count)):
            claims = [new_claim(f"{name}-{at}", size, of, on=on) for at, size in enumerate(sizes)]
            manifests += [*claims, new_pod(name, *(each["metadata"]["name"] for each in claims))]
        await self.site.create(*manifests)

    async def used(self):
        """Gi by node, from the API server's volumes."""
        used = Counter()
        for spec in (each["spec"] for each in await self.client.list("PersistentVolume")):
            node = spec["nodeAffinity"]["required"]["nodeSelectorTerms"][0]["matchExpressions"][0]["values"][
                0
            ]
            if node.startswith(f"{self.site.namespace}-"):
                used[node] += amount("storage", spec["capacity"]["storage"]) // GI
        return used


@pytest.fixture
async def storage(site):
    client = site.client
    classes = [storage_class(name, **parameters) for name, parameters in PARAMETERS.items()]
    await client.create_all([*classes, storage_class("csi", CAPACITY_DRIVER), csi_driver()])
    yield Storage(site)
    for kind in ("StorageClass", "CSIDriver", "CSINode", "CSIStorageCapacity", "NodeLocalStorage"):
        await client.delete_all(kind)
