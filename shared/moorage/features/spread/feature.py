"""The parts of this feature."""

from moorage.cluster.kinds import NODES
from moorage.cluster.state import Cluster
from moorage.features.spread.catalog import SPREAD_SOURCE
from moorage.features.spread.deletion_costs import DeletionCosts
from moorage.features.spread.gating import gate_scope_of, gate_scopes
from moorage.features.spread.reading import OWN_RESOURCES, SPREAD_RESOURCES
from moorage.features.spread.rebalancing import Rebalancing
from moorage.features.spread.records import AVOIDED_GROUPS, CLUSTER_SPREAD_POLICIES, SPREAD_POLICIES
from moorage.features.spread.replacing import Replacing
from moorage.features.spread.reporting import SpreadReporting
from moorage.features.spread.settings import SpreadSettings
from moorage.features.spread.views import GROUPS_TABLE, check_idle_policies
from moorage.framework.feature import Feature
from moorage.framework.gates.scopes import Gating
from moorage.framework.views.findings import Check
from moorage.kube.permission import Permission


def _evicts(cluster: Cluster) -> bool:
    policies = (*cluster.all(SPREAD_POLICIES).values(), *cluster.all(CLUSTER_SPREAD_POLICIES).values())
    return any(policy.rebalance or policy.enforce_at == "Admission" for policy in policies)


FEATURE = Feature(
    resources=SPREAD_RESOURCES,
    settings={"spread": SpreadSettings},
    reconcilers=[DeletionCosts, SpreadReporting, Rebalancing, Replacing],
    grants=[AVOIDED_GROUPS],
    gating=Gating(OWN_RESOURCES, gate_scopes, gate_scope_of),
    permissions=[Permission("create", "pods/eviction", is_needed=_evicts)],
    tables=[GROUPS_TABLE],
    checks=[Check("policies", check_idle_policies, needs=(NODES,))],
    policy_objects=SPREAD_SOURCE,
)
