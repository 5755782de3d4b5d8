"""The parts of this feature."""

from moorage.cluster.kinds import NODES
from moorage.features.topology.kinds import NODE_REPORTS, OVERCOMMIT_CONFIGS
from moorage.features.topology.overcommit.ratios import Ratios
from moorage.features.topology.reading.resources import TOPOLOGY_RESOURCES
from moorage.features.topology.settings import NumaSettings, OvercommitSettings
from moorage.features.topology.statuses import TopologyStatuses
from moorage.features.topology.views import NUMA_TABLE, check_agents
from moorage.framework.feature import Feature
from moorage.framework.views.findings import Check
from moorage.kube.permission import Permission

FEATURE = Feature(
    resources=TOPOLOGY_RESOURCES,
    settings={"overcommit": OvercommitSettings, "numa": NumaSettings},
    reconcilers=[Ratios, TopologyStatuses],
    permissions=[
        Permission("patch", each, is_needed=lambda cluster: cluster.all(OVERCOMMIT_CONFIGS))
        for each in ("nodes", "nodes/status")
    ],
    tables=[NUMA_TABLE],
    checks=[Check("agents", check_agents, needs=(NODES, NODE_REPORTS))],
)
