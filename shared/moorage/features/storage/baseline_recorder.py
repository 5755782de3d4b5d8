"""Keeps on record the size of each pool whose free space is published late.

It takes a pool's history, which no listing can bring back, and the watcher is the one that sees it all.
"""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NoReturn

import msgspec

from moorage.cluster.kinds import PODS_ON_NODE
from moorage.cluster.state import Cluster
from moorage.features.storage.baseline import next_change
from moorage.features.storage.grants import BASELINES, BASELINES_ON_NODE, NO_NODE, Baseline
from moorage.features.storage.inventory import ChangedNodes
from moorage.features.storage.node_storage import read_node_storage
from moorage.features.storage.records import CAPACITIES, REPORTS
from moorage.features.storage.settings import LocalStorageSettings
from moorage.features.storage.shared_pools import shared_baselines, shared_pools_version
from moorage.framework.config import Config
from moorage.store.client import NULL, Change, Store, StoreError
from moorage.store.pacing import repeat
from moorage.store.replica import Replica

PAUSE_SECONDS = 0.1
NODES_PER_WRITE = 50


class BaselineKeeper:
    def __init__(self, store: Store, token: str, epoch: str, replica: Replica, lag: float) -> None:
        self._store = store
        self._token = token
        self._epoch = epoch
        self._replica = replica
        self._lag = lag
        self._changes = ChangedNodes(replica.cluster)
        self._shared_version: object = None
        self._due: dict[str, float] = {}
        """When each node is to be looked at, though nothing more changes. `NO_NODE` has the shared pools."""

    async def run(self) -> NoReturn:
        await repeat(self._replica, self._pass, PAUSE_SECONDS, rest_factor=1)

    async def _pass(self) -> None:
        # A write names the epoch's phase, and workers must have written back the baselines they know.
        if self._replica.epoch == self._epoch and not self._replica.outage():
            with suppress(StoreError):  # The publisher reports it, and the nodes stay due.
                await self.update(time.time())

    async def update(self, now: float) -> None:
        cluster = self._replica.cluster
        if self._changes.cluster is not cluster:
            self._changes, self._shared_version = ChangedNodes(cluster), None
        changed = self._changes.take()
        self._due |= dict.fromkeys(cluster.nodes if changed is None else changed, 0)
        if (version := shared_pools_version(cluster)) != self._shared_version:
            self._shared_version, self._due[NO_NODE] = version, 0
        due = [node for node, at in self._due.items() if at <= now]
        for start in range(0, len(due), NODES_PER_WRITE):
            revised = {
                node: self._revise(node, cluster, now) for node in due[start : start + NODES_PER_WRITE]
            }
            if changes := [change for found, _ in revised.values() for change in found]:
                await self._store.publish(self._token, self._epoch, "open", changes)
                await self._replica.catch_up()  # The next revision builds on this one.
            await asyncio.sleep(0)
            for node, (_, again) in revised.items():
                del self._due[node]
                if again is not None:
                    self._due[node] = again

    def _revise(self, node: str, cluster: Cluster, now: float) -> tuple[list[Change], float | None]:
        recorded = cluster.grouped(BASELINES_ON_NODE).get(node, {})
        wanted = self._wanted(node, cluster, now)
        changes = [(BASELINES.name, key, NULL) for key in recorded.keys() - wanted.keys()]
        for key, baseline in wanted.items():
            if baseline != recorded.get(key):
                stamped = msgspec.structs.replace(baseline, stamp=int(now * 1_000_000))
                changes.append((BASELINES.name, key, msgspec.json.encode(stamped)))
        ends = (next_change(baseline, now, self._lag) for baseline in wanted.values())
        return changes, min(filter(None, ends), default=None)

    def _wanted(self, node: str, cluster: Cluster, now: float) -> Mapping[str, Baseline]:
        if node == NO_NODE:
            return shared_baselines(cluster, now, self._lag)
        report = cluster.all(REPORTS).get(node)
        if node not in cluster.nodes or not (cluster.all(CAPACITIES) or (report and report.spdk)):
            return {}
        pods = cluster.find(PODS_ON_NODE, node)
        return read_node_storage(cluster.nodes[node], pods, cluster, now, self._lag).baselines


async def record_baselines(
    store: Store, token: str, epoch: str, replica: Replica, config: Config
) -> NoReturn:
    await BaselineKeeper(
        store, token, epoch, replica, config.section(LocalStorageSettings).capacity_lag
    ).run()
