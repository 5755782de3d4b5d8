"""The parts of this feature."""

from typing import Any

from moorage.cluster.kind import Kind
from moorage.cluster.kinds import NODES
from moorage.cluster.metrics import POD_TOTALS
from moorage.cluster.state import Cluster
from moorage.features.topology.kinds import NODE_REPORTS, OVERCOMMIT_CONFIGS
from moorage.features.topology.numa.settings import NumaSettings
from moorage.features.topology.overcommit.ratios import Ratios
from moorage.features.topology.overcommit.settings import OvercommitSettings
from moorage.features.topology.overcommit.views import OVERCOMMIT_TABLE, check_measuring, lowered_ratios
from moorage.features.topology.reading.resources import TOPOLOGY_RESOURCES
from moorage.features.topology.statuses import TopologyStatuses
from moorage.features.topology.views import NUMA_TABLE, check_agents
from moorage.framework.catalog import PolicyInfo, PolicySource
from moorage.framework.config import Config
from moorage.framework.feature import Feature
from moorage.framework.views.findings import Check
from moorage.kube.permission import Permission


def _needed_metrics(cluster: Cluster, config: Config) -> list[Kind[Any]]:
    return (
        [POD_TOTALS]
        if cluster.all(OVERCOMMIT_CONFIGS) and config.section(OvercommitSettings).measured
        else []
    )


def _configs(cluster: Cluster) -> list[PolicyInfo]:
    configs = cluster.all(OVERCOMMIT_CONFIGS).values()
    return [PolicyInfo(each, each.error, "", "", kind="NodeOvercommitConfig") for each in configs]


FEATURE = Feature(
    resources=TOPOLOGY_RESOURCES,
    metrics=_needed_metrics,
    settings={"overcommit": OvercommitSettings, "numa": NumaSettings},
    reconcilers=[Ratios, TopologyStatuses],
    permissions=[
        Permission("patch", each, is_needed=lambda cluster: cluster.all(OVERCOMMIT_CONFIGS))
        for each in ("nodes", "nodes/status")
    ],
    policy_objects=PolicySource([OVERCOMMIT_CONFIGS], _configs),
    tables=[NUMA_TABLE, OVERCOMMIT_TABLE],
    notes=[lowered_ratios],
    checks=[
        Check("agents", check_agents, needs=(NODES, NODE_REPORTS)),
        Check("metrics", check_measuring, needs=(OVERCOMMIT_CONFIGS,)),
    ],
)
