"""Keeps the status of spread policies and node groups."""

from dataclasses import dataclass
from itertools import chain

from moorage.cluster.state import Cluster
from moorage.features.spread.lookup import PLAN_KINDS, plans
from moorage.features.spread.plan import Plan
from moorage.features.spread.records import NODE_GROUPS
from moorage.features.spread.status import contained_nodes, policy_status
from moorage.features.spread.survey import WorkloadSpread, survey
from moorage.framework.controller.statuses import Reporting, StatusUpdate
from moorage.slices import in_slices


@dataclass
class SpreadReporting(Reporting):
    kinds = PLAN_KINDS

    async def reports(self, cluster: Cluster) -> list[StatusUpdate] | None:
        """Gives None if a policy changed meanwhile, since the counts would then mix two versions of it."""
        exempt, compiled = self.engine.config.exempt_namespaces, plans(cluster)
        spreads: dict[Plan, list[WorkloadSpread]] = {}
        async for each in in_slices(chain(survey(cluster, exempt), survey(cluster, exempt, audit=True))):
            spreads.setdefault(each.plan, []).append(each)
        if plans(cluster) is not compiled:
            return None
        members = contained_nodes(cluster)
        return [
            *(
                StatusUpdate(
                    next(kind for kind in PLAN_KINDS if kind.type is type(plan.policy)),
                    plan.policy,
                    policy_status(
                        plan,
                        spreads.get(plan, ()),
                        cluster,
                        exempt=plan.policy.namespace in exempt,
                        webhook_problem=self.webhook.problem,
                    ),
                    plan.error,
                )
                for plan in chain.from_iterable(compiled.values())
                if not self._is_being_registered(plan)
            ),
            *(
                StatusUpdate(NODE_GROUPS, group, {"containedNodes": members[key]}, group.error)
                for key, group in cluster.all(NODE_GROUPS).items()
            ),
        ]

    def _is_being_registered(self, plan: Plan) -> bool:
        wants_gates = plan.at_admission and not plan.audit and not plan.error
        return wants_gates and self.webhook.is_registering(plan.policy)
