"""What no feature can tell alone: whether a policy is really enforced, and what an audited one would do."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable, Mapping, Set
from typing import Any, Generic, TypeVar

from moorage.cluster.kinds import PODS, SOURCE
from moorage.cluster.policy_object import PodPolicy
from moorage.cluster.state import Cluster
from moorage.cluster.timestamp import unix_time
from moorage.framework.catalog import Catalog, PolicyInfo
from moorage.framework.config import Config
from moorage.framework.controller.conditions import Condition
from moorage.framework.impact import Impact, audit_impacts
from moorage.framework.schedulers import SCHEDULER_CALLS, Schedulers, came_unbound, has_volcano
from moorage.slices import in_slices

T = TypeVar("T")

NO_VOLCANO = Condition(
    "False", "NoVolcano", "It has no selector, so it is for Volcano's queues, and the cluster has none"
)
NO_EXTENDER = Condition(
    "False",
    "NoExtender",
    "No gateway has reached a filter worker; run the extender, or use enforceAt: Admission",
)
STARTING_SECONDS = 30
MAX_WORKLOADS = 20
"""Listed in one status, the worst first. The totals cover all."""
MIN_REST_SECONDS = 2
REST_FACTOR = 20


class _Recent(Generic[T]):
    """A costly result. A new key gives a new one at once, and a new version only after a rest."""

    def __init__(self) -> None:
        self._known: tuple[Hashable, int, T] | None = None
        self._rests_until = 0.0
        self._turn = asyncio.Lock()

    async def get(self, key: Hashable, version: int, compute: Callable[[], Awaitable[T]]) -> T:
        async with self._turn:
            known, started = self._known, time.monotonic()
            if known is None or known[0] != key or (known[1] != version and started >= self._rests_until):
                known = self._known = key, version, await compute()
                self._rests_until = started + max(
                    MIN_REST_SECONDS, REST_FACTOR * (time.monotonic() - started)
                )
            return known[2]


class Enforcement:
    """All reconcilers share one, so that the pods are gone through once."""

    def __init__(self, catalog: Catalog, config: Config, unserved: Mapping[type, str] | None = None) -> None:
        """`unserved` has the types of policy whose worker the installation leaves out."""
        self._catalog, self._config, self._unserved = catalog, config, unserved or {}
        self._bypassed = _Recent[Mapping[str, Set[str]]]()
        self._audits = _Recent[Mapping[str, dict[str, Any]]]()

    async def shortfalls(self, cluster: Cluster) -> dict[str, Condition]:
        """The Ready condition of each policy that cannot be enforced although it is valid, by UID."""
        schedulers, source = Schedulers(cluster, self._config), cluster.source
        policies = [each for each in self._catalog.all(cluster).values() if each.enforce_at == "Scheduling"]
        is_alone = (
            not cluster.all(SCHEDULER_CALLS) and source and source.at - source.opened_at > STARTING_SECONDS
        )
        # A policy that has no pods yet is in vain only if no scheduler at all is known to call.
        in_general = set() if schedulers.callers - schedulers.unwired else schedulers.unwired
        key = (frozenset(schedulers.suspects), frozenset(schedulers.unwired), _versions(policies))
        bypassed = await self._bypassed.get(key, cluster.version(PODS), lambda: self._find_bypassed(cluster))
        found = {}
        for each in policies:
            if each.needs_volcano and not has_volcano(cluster):
                found[each.record.uid] = NO_VOLCANO
            elif is_alone:
                found[each.record.uid] = NO_EXTENDER
            elif keys := bypassed.get(each.address, () if each.needs_volcano else in_general):
                found[each.record.uid] = _not_wired(keys)
        for each in self._catalog.all(cluster).values():
            if worker := self._unserved.get(type(each.record)):
                message = f"It needs the {worker} worker, which this installation leaves out"
                found[each.record.uid] = Condition("False", "NoWorker", message)
        return found

    async def audits(self, cluster: Cluster) -> Mapping[str, dict[str, Any]]:
        """The `status.audit` of each audited policy, by UID."""
        audited = [each for each in self._catalog.all(cluster).values() if each.mode == "Audit"]
        version = cluster.changes - cluster.version(SOURCE)

        async def compute() -> Mapping[str, dict[str, Any]]:
            impacts: dict[str, list[Impact]] = {each.record.uid: [] for each in audited}
            async for impact in in_slices(audit_impacts(self._catalog, cluster, self._config)):
                if impact:
                    impacts.setdefault(impact.policy.record.uid, []).append(impact)
            return {uid: _audit_status(each) for uid, each in impacts.items()}

        return await self._audits.get(_versions(audited), version, compute)

    async def _find_bypassed(self, cluster: Cluster) -> Mapping[str, Set[str]]:
        """For each policy that has pods, the keys of those of their schedulers that do not call."""
        schedulers, found = Schedulers(cluster, self._config), dict[str, set[str]]()
        suspects, unwired = schedulers.suspects, schedulers.unwired
        async for policies, pods in in_slices(
            self._catalog.selections(cluster, self._config) if suspects else ()
        ):
            key = schedulers.key_of(pods[0])
            bound = (unix_time(pod.created) for pod in pods if pod.node and came_unbound(pod))
            newest = max(bound, default=0) if key in suspects else 0
            for each in policies:
                # No outage lets such a policy's own pods pass, so they count whenever they came.
                created = each.record.created if isinstance(each.record, PodPolicy) else 0
                is_bypassed = key in unwired or (each.rejects and schedulers.is_unasked(key, newest, created))
                found.setdefault(each.address, set()).update([key] * is_bypassed)
        return found


def _versions(policies: list[PolicyInfo]) -> Hashable:
    return tuple((each.record.uid, each.record.generation) for each in policies)


def _not_wired(keys: Set[str]) -> Condition:
    names = " and ".join(sorted({key.partition(",")[0] for key in keys})[:5])
    message = (
        f"Pods that go to the scheduler {names} are bound without a call to Moorage;"
        " wire that scheduler in, or use one that is"
    )
    return Condition("False", "SchedulerNotWired", message)


def _audit_status(impacts: list[Impact]) -> dict[str, Any]:
    worst = sorted(impacts, key=lambda each: (-each.strand, -each.move, each.workload))[:MAX_WORKLOADS]
    return {
        "move": sum(each.move for each in impacts),
        "strand": sum(each.strand for each in impacts),
        "workloads": [
            each.workload._asdict() | {"move": each.move, "strand": each.strand, "reason": each.reason}
            for each in worst
        ],
    }
