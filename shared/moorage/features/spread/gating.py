"""Tells the framework which pods the spread policies want gated."""

from collections.abc import Iterator
from itertools import chain

from moorage.cluster.pod import PER_NODE_OWNERS, Pod
from moorage.cluster.rejection import Unseen
from moorage.cluster.state import Cluster
from moorage.features.spread.lookup import plans, selecting
from moorage.features.spread.plan import Plan
from moorage.features.spread.records import SpreadPolicy
from moorage.framework.gates.scopes import GateScope


def gate_scopes(cluster: Cluster) -> Iterator[GateScope]:
    return filter(None, map(_scope, chain.from_iterable(plans(cluster).values())))


def gate_scope_of(pod: Pod, cluster: Cluster) -> GateScope | Unseen | None:
    plan = selecting(pod, cluster)
    return _scope(plan) if isinstance(plan, Plan) else plan


def _scope(plan: Plan) -> GateScope | None:
    policy = plan.policy
    if (
        not isinstance(policy, SpreadPolicy)
        or not plan.at_admission
        or plan.audit
        or policy.pod_selector is None
    ):
        return None
    return GateScope(
        (policy.uid, policy.generation),
        policy.namespace,
        policy.namespace_selector,
        policy.pod_selector,
        (*PER_NODE_OWNERS, *policy.excluded_owner_kinds),
        has_limit=plan.has_limit,
    )
