"""Writes each NodeOvercommitConfig's nodes, and an Event when a config or a report turns invalid."""

from dataclasses import dataclass, field
from typing import Any

from moorage.cluster.caching import cached
from moorage.cluster.kind import Kind
from moorage.cluster.kinds import NODES
from moorage.cluster.policy_object import PolicyObject
from moorage.cluster.state import Cluster
from moorage.features.topology import kinds
from moorage.features.topology.overcommit.wanted import config_of
from moorage.framework.controller.reconciler import Reconciler
from moorage.framework.controller.statuses import INVALID


@cached(NODES, kinds.OVERCOMMIT_CONFIGS)
def matched_nodes(cluster: Cluster) -> dict[str, list[str]]:
    """The nodes that each config applies to, by the config's name."""
    matched: dict[str, list[str]] = {name: [] for name in cluster.all(kinds.OVERCOMMIT_CONFIGS)}
    for name in sorted(cluster.nodes) if matched else ():
        if config := config_of(cluster.nodes[name], cluster):
            matched[config.name].append(name)
    return matched


@dataclass
class TopologyStatuses(Reconciler):
    pause = 0.5

    _matched: dict[str, list[str]] = field(default_factory=dict)
    """The nodes last written to each config's status, by UID."""
    _announced: set[tuple[str, str]] = field(default_factory=set)
    """UIDs with their errors."""

    async def act(self, cluster: Cluster) -> None:
        configs = list(cluster.all(kinds.OVERCOMMIT_CONFIGS).values())
        matched = matched_nodes(cluster)
        self._matched = {each.uid: self._matched[each.uid] for each in configs if each.uid in self._matched}
        for config in configs:
            nodes = matched[config.name]
            if self._matched.get(config.uid) != nodes and await self.writer.set_status(
                kinds.OVERCOMMIT_CONFIGS, config, {"matchedNodeList": nodes}
            ):
                self._matched[config.uid] = nodes
        await self._announce(
            {
                kinds.OVERCOMMIT_CONFIGS: [config for config in configs if config.error],
                kinds.NODE_REPORTS: list(cluster.find(kinds.INVALID_REPORTS)),
                kinds.RESOURCE_TOPOLOGIES: list(cluster.find(kinds.INVALID_TOPOLOGIES)),
            }
        )

    async def _announce(self, invalid: dict[Kind[Any], list[PolicyObject]]) -> None:
        self._announced &= {(each.uid, each.error) for objects in invalid.values() for each in objects}
        for kind, objects in invalid.items():
            INVALID.labels(self.writer.resources[kind].kind).set(len(objects))
            for each in objects:
                if (each.uid, each.error) not in self._announced and await self.writer.event(
                    kind, each, "Warning", "Invalid", each.error
                ):
                    self._announced.add((each.uid, each.error))
