"""Writes each policy object's status when it changes, and an Event when one turns invalid."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from prometheus_client import Gauge

from moorage.kube.resources import RESOURCES
from moorage.model.cluster import Cluster
from moorage.model.kind import Kind
from moorage.model.kinds import NODE_GROUPS, NODES, PROPAGATION_POLICIES, SPREAD_POLICIES
from moorage.model.policy_object import PolicyObject
from moorage.model.spread import SpreadPolicy
from moorage.policies.spread.lookup import PLAN_KINDS, plans
from moorage.policies.spread.plan import Plan
from moorage.policies.spread.survey import Standing, survey
from moorage_controller.duty import Duty, in_slices
from moorage_controller.spread_status import contained_nodes, policy_status

INVALID = Gauge("moorage_invalid_policies", "Policy objects that cannot be applied.", ["kind"])


@dataclass(frozen=True)
class Report:
    kind: Kind[Any]
    target: PolicyObject
    status: dict[str, Any]
    error: str


@dataclass
class Statuses(Duty):
    pause = 0.5

    _written: dict[str, Report] = field(default_factory=dict)

    async def act(self, cluster: Cluster) -> None:
        reports = await self._spread_reports(cluster)
        if reports is None:
            return
        invalid = Counter(report.kind for report in reports if report.error)
        for kind in PLAN_KINDS:
            INVALID.labels(RESOURCES[kind].kind).set(invalid[kind])
        existing = {report.target.uid for report in reports}
        self._written = {uid: report for uid, report in self._written.items() if uid in existing}
        await asyncio.gather(
            *(self._write(each) for each in reports if self._written.get(each.target.uid) != each)
        )

    async def _spread_reports(self, cluster: Cluster) -> list[Report] | None:
        """None if a policy changed meanwhile, since the counts would then mix two versions of it."""
        exempt, compiled = self.engine.config.exempt_namespaces, plans(cluster)
        standings: dict[Plan, list[Standing]] = {}
        async for each in in_slices(chain(survey(cluster, exempt), survey(cluster, exempt, audit=True))):
            standings.setdefault(each.plan, []).append(each)
        if plans(cluster) is not compiled:
            return None
        members = cluster.derived(contained_nodes, NODES, NODE_GROUPS)
        return [
            *(
                Report(
                    SPREAD_POLICIES if isinstance(plan.policy, SpreadPolicy) else PROPAGATION_POLICIES,
                    plan.policy,
                    policy_status(
                        plan, standings.get(plan, ()), cluster, exempt=plan.policy.namespace in exempt
                    ),
                    plan.error,
                )
                for plan in chain.from_iterable(compiled.values())
            ),
            *(
                Report(NODE_GROUPS, group, {"containedNodes": members[key]}, group.error)
                for key, group in cluster.all(NODE_GROUPS).items()
            ),
        ]

    async def _write(self, report: Report) -> None:
        resource, last = RESOURCES[report.kind], self._written.get(report.target.uid)
        if await self.writer.set_status(resource, report.target, report.status):
            self._written[report.target.uid] = report
            # nodes-grouping's own CRD drops a policy's status, which leaves only the Event.
            if report.error and (last is None or last.error != report.error):
                await self.writer.event(resource, report.target, "Warning", "Invalid", report.error)
