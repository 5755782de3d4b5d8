"""Stands in for a node autoscaler. Like a real one, it sees only what a pod's own spec asks for."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import NoReturn

import msgspec

from moorage.cluster.reading.node import reduce_node
from moorage.cluster.reading.pod import reduce_pod
from moorage.cluster.state import Cluster
from moorage.framework.room import Needs
from moorage.kube.api import ApiError
from moorage_cli.sandbox.client import Client, Object
from moorage_cli.sandbox.placements import why_unschedulable

SCAN_SECONDS = 1


@asynccontextmanager
async def run_autoscaler(client: Client, templates: Mapping[str, Object]) -> AsyncIterator[list[str]]:
    """At each scan, a node pool grows by one node if that node would suit an unschedulable pod.

    `templates` has a Node for each pool, by the pool's name. Yields the names of the nodes added so far.
    """
    added: list[str] = []
    task = asyncio.create_task(_keep_growing(client, templates, added))
    try:
        yield added
    finally:
        task.cancel()
        await asyncio.wait([task])


async def _keep_growing(client: Client, templates: Mapping[str, Object], added: list[str]) -> NoReturn:
    numbers = count(1)
    while True:
        await asyncio.sleep(SCAN_SECONDS)
        with suppress(ApiError):
            pods = [pod for pod in await client.list("Pod") if why_unschedulable(pod)]
            wanted = {Needs.of(reduce_pod(msgspec.json.encode(pod)), Cluster()) for pod in pods}
            for pool, template in templates.items():
                node = reduce_node(msgspec.json.encode(template))
                if any(needs.lasting_obstacle(node) is None for needs in wanted):
                    name = f"{pool}-{next(numbers)}"
                    labels = template["metadata"]["labels"] | {"kubernetes.io/hostname": name}
                    await client.create(template | {"metadata": {"name": name, "labels": labels}})
                    added.append(name)
