"""Keeps each pooled node's overcommit annotations in step with its config, report and measured use."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any

import structlog

from moorage.cluster.kinds import NODES
from moorage.cluster.metrics import METRICS_STATUS
from moorage.cluster.node import Node
from moorage.cluster.real_size import OVERCOMMITTED
from moorage.cluster.state import Cluster
from moorage.features.topology import keys
from moorage.features.topology.kinds import OVERCOMMIT_CONFIGS
from moorage.features.topology.overcommit.measured import Measuring
from moorage.features.topology.overcommit.settings import OvercommitSettings
from moorage.features.topology.overcommit.wanted import awaits_webhook, has_foreign_webhook, metadata_patch
from moorage.framework.config import MetricsSettings
from moorage.framework.controller.reconciler import Reconciler
from moorage.slices import in_slices

log = structlog.get_logger()

FIRST_DELAY_SECONDS = 1
LONGEST_DELAY_SECONDS = 60
"""The webhook may be down, or not installed."""
TRIES_BEFORE_WARNING = 4
BATCH = 200
"""How many nodes are written in a pass, so that no write is made from a view that has grown old."""


@dataclass
class Unsettled:
    """A node that was written to, until the watch shows it as it should be."""

    patch: dict[str, Any]
    shown: dict[str, int]
    subresource: str
    tries: int = 0
    not_before: float = 0


@dataclass
class Ratios(Reconciler):
    pause = 0.1

    _seen: tuple[Cluster, int, int] | None = None
    """The cluster, its journal's tick and the configs' version at the last pass."""
    _unsettled: dict[str, Unsettled] = field(default_factory=dict)
    _measured: dict[str, tuple[str | None, ...]] = field(default_factory=dict)
    """The measured ratios that each node was last seen with."""
    _resting_until: dict[str, float] = field(default_factory=dict)
    """When a node whose ratios have just changed may have them raised."""

    async def act(self, cluster: Cluster) -> None:
        rested = [name for name, until in self._resting_until.items() if until <= time.monotonic()]
        for name in rested:
            del self._resting_until[name]
        async for name in in_slices([*self._changed_nodes(cluster), *rested]):
            self._review(name, cluster)
        now = time.monotonic()
        due = [(name, each) for name, each in self._unsettled.items() if each.not_before <= now]
        await asyncio.gather(*(self._write(name, each) for name, each in due[:BATCH]))

    def _changed_nodes(self, cluster: Cluster) -> list[str]:
        version, changed = cluster.version(OVERCOMMIT_CONFIGS, METRICS_STATUS), None
        if self._seen and self._seen[0] is cluster and self._seen[2] == version:
            changed = cluster.journal.changed_since(self._seen[1])
        self._seen = cluster, cluster.journal.tick, version
        return [*cluster.nodes, *self._unsettled] if changed is None else changed

    def _review(self, name: str, cluster: Cluster) -> None:
        node: Node | None = cluster.nodes.get(name)
        if node is None:
            self._measured.pop(name, None)
        patch = metadata_patch(node, cluster, self._measuring(node, cluster)) if node else {}
        last = self._unsettled.get(name)
        if node is None or not (patch or awaits_webhook(node, cluster)):
            self._unsettled.pop(name, None)
            return
        # Through the status, so that the webhook sees it. A quiet kubelet would take five minutes to write.
        state = patch, node.allocatable, "" if has_foreign_webhook(node) else "status"
        if last is None or (last.patch, last.shown, last.subresource) != state:
            self._unsettled[name] = Unsettled(*state)

    def _measuring(self, node: Node, cluster: Cluster) -> Measuring | None:
        config = self.engine.config
        if not config.section(OvercommitSettings).lowers_ratios:
            return None
        ratios = tuple(node.annotations.get(keys.REALTIME_RATIO.format(each)) for each in OVERCOMMITTED)
        if self._measured.get(node.name) != ratios:
            self._measured[node.name] = ratios
            self._resting_until[node.name] = time.monotonic() + config.section(MetricsSettings).interval
        return Measuring(cluster, may_rise=node.name not in self._resting_until)

    async def _write(self, name: str, node: Unsettled) -> None:
        path = self.writer.resources[NODES].path(name=name, subresource=node.subresource)
        written = await self.writer.patch("overcommit", path, {"metadata": node.patch})
        node.not_before = time.monotonic() + min(
            FIRST_DELAY_SECONDS * 2 ** min(node.tries, 10), LONGEST_DELAY_SECONDS
        )
        node.tries += 1
        if written and not node.patch and node.tries == TRIES_BEFORE_WARNING:
            log.warning("a node does not show its overcommit ratio; is the webhook running?", node=name)
