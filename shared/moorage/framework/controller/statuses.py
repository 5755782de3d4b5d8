"""Writes each policy object's status when it changes, and an Event when one turns invalid."""

import asyncio
from abc import abstractmethod
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from prometheus_client import Gauge

from moorage.cluster.kind import Kind
from moorage.cluster.policy_object import PolicyObject
from moorage.cluster.state import Cluster
from moorage.framework.controller.conditions import Condition
from moorage.framework.controller.reconciler import Reconciler
from moorage.protocol import SUMMARY_VALID_SECONDS

INVALID = Gauge("moorage_invalid_policies", "Policy objects that cannot be applied.", ["kind"])
UNENFORCED = Gauge("moorage_unenforced_policies", "Valid policy objects that are not Ready.", ["kind"])


@dataclass(frozen=True)
class StatusUpdate:
    kind: Kind[Any]
    target: PolicyObject
    status: dict[str, Any]
    error: str

    @property
    def is_ready(self) -> bool:
        return all(
            each["status"] == "True" for each in self.status.get("conditions", ()) if each["type"] == "Ready"
        )

    def amended(self, shortfall: Condition | None, audit: dict[str, Any] | None) -> "StatusUpdate":
        """A feature says `Enforcing` of any valid policy. `shortfall` is what stands against that."""
        if "conditions" not in self.status:
            return self
        conditions = [
            each | shortfall._asdict() if shortfall and each["reason"] == "Enforcing" else each
            for each in self.status["conditions"]
        ]
        return replace(self, status=self.status | {"conditions": conditions, "audit": audit})


@dataclass
class Reporting(Reconciler):
    pause = 0.5
    kinds: ClassVar[tuple[Kind[Any], ...]]

    _written: dict[str, StatusUpdate] = field(default_factory=dict)

    @abstractmethod
    async def reports(self, cluster: Cluster) -> list[StatusUpdate] | None:
        """The status of each object of the reconciler's kinds. None skips this pass."""

    async def act(self, cluster: Cluster) -> None:
        reports = await self.reports(cluster)
        if reports is None:
            return
        if reports:
            shortfalls, audits = (
                await self.enforcement.shortfalls(cluster),
                await self.enforcement.audits(cluster),
            )
            reports = [
                each.amended(shortfalls.get(each.target.uid), audits.get(each.target.uid)) for each in reports
            ]
        invalid = Counter(report.kind for report in reports if report.error)
        unenforced = Counter(report.kind for report in reports if not (report.error or report.is_ready))
        for kind in self.kinds:
            INVALID.labels(self.writer.resources[kind].kind).set(invalid[kind])
            UNENFORCED.labels(self.writer.resources[kind].kind).set(unenforced[kind])
        existing = {report.target.uid for report in reports}
        self._written = {uid: report for uid, report in self._written.items() if uid in existing}
        due = [each for each in reports if self._written.get(each.target.uid) != each]
        if any(map(self._is_new_generation, due)):
            await asyncio.sleep(SUMMARY_VALID_SECONDS)  # By then no gateway passes the policy's pods.
        await asyncio.gather(*map(self._write, due))

    def _is_new_generation(self, report: StatusUpdate) -> bool:
        last = self._written.get(report.target.uid)
        return last is None or last.target.generation != report.target.generation

    async def _write(self, report: StatusUpdate) -> None:
        last = self._written.get(report.target.uid)
        if await self.writer.set_status(report.kind, report.target, report.status):
            self._written[report.target.uid] = report
            # nodes-grouping's own CRD drops a policy's status, which leaves only the Event.
            if report.error and (last is None or last.error != report.error):
                await self.writer.event(report.kind, report.target, "Warning", "Invalid", report.error)
