"""The parts of this feature."""

from moorage.cluster.kinds import NODES
from moorage.cluster.state import Cluster
from moorage.features.spread.deletion_costs import DeletionCosts
from moorage.features.spread.reading import SPREAD_RESOURCES
from moorage.features.spread.rebalancing import Rebalancing
from moorage.features.spread.records import SPREAD_POLICIES
from moorage.features.spread.reporting import SpreadReporting
from moorage.features.spread.settings import SpreadSettings
from moorage.features.spread.views import GROUPS_TABLE, check_idle_policies, invalid_plans
from moorage.framework.feature import Feature
from moorage.framework.views.findings import Check
from moorage.kube.permission import Permission


def _rebalances(cluster: Cluster) -> bool:
    return any(policy.rebalance for policy in cluster.all(SPREAD_POLICIES).values())


FEATURE = Feature(
    resources=SPREAD_RESOURCES,
    settings={"spread": SpreadSettings},
    reconcilers=[DeletionCosts, SpreadReporting, Rebalancing],
    permissions=[Permission("create", "pods/eviction", is_needed=_rebalances)],
    tables=[GROUPS_TABLE],
    checks=[Check("policies", check_idle_policies, needs=(NODES,))],
    invalid=invalid_plans,
)
