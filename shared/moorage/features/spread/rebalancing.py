"""Evicts surplus pods, one at a time, once the group that lacks them has room."""

import time
from dataclasses import dataclass, field
from itertools import chain

import structlog

from moorage.cluster.caching import cached
from moorage.cluster.kinds import PODS
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.features.spread.lookup import PLAN_KINDS, plans
from moorage.features.spread.plan import Plan
from moorage.features.spread.records import SpreadPolicy
from moorage.features.spread.replacing import room_for_replacement
from moorage.features.spread.settings import SpreadSettings
from moorage.features.spread.surplus import misplaced, surplus_pods
from moorage.features.spread.survey import WorkloadSpread, survey
from moorage.framework.controller.reconciler import Reconciler
from moorage.framework.schedulers import Schedulers
from moorage.slices import in_slices

log = structlog.get_logger()

LONGEST_GAP_SECONDS = 3600
MAX_CANDIDATES = 10
"""Under topology spread only the surplus pods of some zones can move, so a few are tried."""


@dataclass
class RebalanceProgress:
    last_try: float
    misplaced: int = 0
    """How many pods were beyond their group's share before the last eviction."""
    in_vain: int = 0
    """Evictions in a row whose replacement came back to where it was."""


@dataclass
class Rebalancing(Reconciler):
    pause = 0.5

    _progress: dict[tuple[str, int, str, str, str], RebalanceProgress] = field(default_factory=dict)

    async def act(self, cluster: Cluster) -> None:
        before, self._progress = self._progress, {}
        asking = _rebalancing_plans(cluster)
        async for spread in in_slices(
            survey(cluster, self.engine.config.exempt_namespaces, among=asking) if asking else ()
        ):
            if not spread.balanced:
                policy = spread.plan.policy
                key = (
                    policy.uid,
                    policy.generation,
                    spread.cohort.namespace,
                    spread.cohort.kind,
                    spread.cohort.name,
                )
                # The first move waits too: a new leader cannot know when the last one was made.
                self._progress[key] = progress = before.get(key) or RebalanceProgress(time.monotonic())
                await self._move_one(spread, progress, cluster)

    async def _move_one(self, spread: WorkloadSpread, progress: RebalanceProgress, cluster: Cluster) -> None:
        surplus = surplus_pods(spread)
        if not surplus:
            return
        in_vain = progress.in_vain + 1 if 0 < progress.misplaced <= misplaced(spread) else 0
        interval = self.engine.config.section(SpreadSettings).rebalance_interval
        if time.monotonic() - progress.last_try < min(
            interval * 4 ** min(in_vain, 10), max(interval, LONGEST_GAP_SECONDS)
        ):
            return
        movable = (pod for pod in surplus[:MAX_CANDIDATES] if self._would_move(pod, spread, cluster))
        if (pod := next(movable, None)) is None:
            return
        progress.last_try = time.monotonic()
        if spread.plan.at_admission:
            if not self.webhook.gates_pods_of(spread.plan.policy):
                log.info("not rebalancing: the pod's replacement would not be gated", pod=pod.key)
                return
        elif not Schedulers(cluster, self.engine.config).ask_about(pod):
            log.info("not rebalancing: the pod's scheduler does not call Moorage", pod=pod.key)
            return
        if await self.writer.evict(pod):
            progress.misplaced, progress.in_vain = misplaced(spread), in_vain
            log.info("evicted a surplus pod", pod=pod.key, policy=spread.plan.title)
            message = f"Evicted to restore the ratio of {spread.plan.title}"
            await self.writer.event(PODS, pod, "Normal", "Rebalanced", message)

    def _would_move(self, pod: Pod, spread: WorkloadSpread, cluster: Cluster) -> bool:
        """Whether its replacement would find room in another group, and not in the pod's own.

        A pod is never counted against itself, so what it is offered is what its replacement will be.
        """
        if spread.plan.at_admission:
            offered, with_room = room_for_replacement(self, pod, cluster)
        else:
            attempt = self.engine.attempt(pod, cluster)
            offered = attempt.filter(cluster.nodes.keys()).nodes
            with_room = attempt.with_room(offered)
        return bool(with_room) and pod.node not in offered


@cached(*PLAN_KINDS)
def _rebalancing_plans(cluster: Cluster) -> set[Plan]:
    compiled = chain.from_iterable(plans(cluster).values())
    return {plan for plan in compiled if isinstance(plan.policy, SpreadPolicy) and plan.policy.rebalance}
