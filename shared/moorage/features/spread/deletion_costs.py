"""Keeps pod deletion costs in step with the spread policies, and takes them off when a policy goes."""

import asyncio
import time
from collections import Counter

from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.features.spread.cohort import ROLLING_KINDS, revision
from moorage.features.spread.costs import COST, is_in_rollout, is_users, wanted_costs
from moorage.features.spread.pins import tolerating_all
from moorage.features.spread.plan import Plan
from moorage.features.spread.records import OUR_COST, PRICED_PODS
from moorage.features.spread.survey import WorkloadSpread, survey
from moorage.framework.controller.reconciler import Reconciler
from moorage.framework.pinned import unpinned
from moorage.slices import in_slices

SHOWING_SECONDS = 1


class DeletionCosts(Reconciler):
    pause = 0.1

    async def act(self, cluster: Cluster) -> None:
        # Taken first: a pod that is bound during the pass is in no survey, and must not look ungoverned.
        priced = {pod.uid: pod for pod in cluster.find(PRICED_PODS)}
        changes: list[tuple[Pod, dict[str, str | None]]] = []
        fleets: dict[Plan, dict[int, Counter[str]]] = {}
        async for spread in in_slices(survey(cluster, self.engine.config.exempt_namespaces)):
            if spread.cohort.kind not in (*ROLLING_KINDS, "ReplicaSet"):
                continue
            costs = wanted_costs(
                spread, self._full_groups(spread, cluster), fleets.setdefault(spread.plan, {})
            )
            for pod in spread.pods:
                if pod.uid in costs:
                    priced.pop(pod.uid, None)
                    if (cost := str(costs[pod.uid])) != pod.annotations.get(COST):
                        changes.append((pod, {COST: cost, OUR_COST: cost}))
        changes += [
            (pod, {OUR_COST: None} if is_users(pod) else {OUR_COST: None, COST: None})
            for pod in priced.values()
        ]
        # Exact, so that a cost which the user has set a moment ago is not overwritten.
        written = await asyncio.gather(
            *(self.writer.annotate("cost", pod, change, exact=True) for pod, change in changes)
        )
        await self._until_shown([pod for (pod, _), is_done in zip(changes, written, strict=True) if is_done])

    async def _until_shown(self, written: list[Pod]) -> None:
        """A pass over the old versions would send the same patches again, only to have them refused."""
        deadline = time.monotonic() + SHOWING_SECONDS
        for pod in written:
            while self.replica.cluster.watched(pod) == pod and time.monotonic() < deadline:
                await self.replica.changed(deadline - time.monotonic())

    def _full_groups(self, spread: WorkloadSpread, cluster: Cluster) -> set[str]:
        """The groups with no room for a rollout's new pod. If all are full, none is returned."""
        if not is_in_rollout(spread):
            return set()
        newest = max(spread.pods, key=lambda pod: revision(pod) == spread.cohort.newest_revision)
        newest = tolerating_all(unpinned(newest), spread.plan)
        nodes = cluster.nodes.keys() & spread.group_of.keys()
        with_room = {
            spread.group_of[node] for node in self.engine.attempt(newest, cluster).with_room(nodes)
        } - {None}
        return spread.wanted.keys() - with_room if with_room else set()
