"""Chooses a group for each gated pod, and pins the pod to it in the patch that lifts the gate."""

import asyncio
import time
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property, partial

from moorage.cluster.kinds import PODS
from moorage.cluster.namespaces import namespace_labels
from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.framework.controller.reconciler import Reconciler
from moorage.framework.gates.pods import GatedPod, ungating_patch
from moorage.framework.holds import PINS, Obstacle
from moorage.framework.pipeline import decide_at_gate
from moorage.framework.quota import GROUP_ANNOTATION
from moorage.framework.result import FilterResult
from moorage.store.transaction import Transactions, Write
from moorage_controller.gates.view import LIFTED, GateView, scopes

UNGOVERNED_SECONDS = 1
"""How long the watches get to show the policy or the namespace's label that had a pod gated."""
MAX_EVENTS = 16
"""The most Events in one pass, so that a backlog does not delay other pods' patches."""


@dataclass
class GroupPinning(Reconciler):
    pause = 0.02
    rest_factor = 1

    view: GateView = field(kw_only=True)
    _lifted: set[str] = field(default_factory=set)
    """The UIDs of patched pods that the watch still shows as gated."""
    _told: dict[str, str] = field(default_factory=dict)
    """The reason of each pod's last Event, by UID."""

    @cached_property
    def _transactions(self) -> Transactions:
        return Transactions(self.replica, "wait")

    async def act(self, cluster: Cluster) -> None:
        pods = self.view.pods()
        self._lifted.intersection_update(pods)
        self._told = {uid: reason for uid, reason in self._told.items() if uid in pods}
        blocked: dict[Hashable, Rejection] = {}
        events = 0
        async with asyncio.TaskGroup() as tasks:
            for gated in sorted(pods.values(), key=_turn):
                pod = gated.pod
                # The replica has every change before this version, such as the deletion that it replaces.
                watched = self.replica.cluster.watched(pod)
                if pod.uid in self._lifted or watched is None or watched.version != pod.version:
                    continue
                demands = tuple(
                    each for _, each in self.engine.gate_attempt(pod, self.replica.cluster).demands
                )
                shape = (pod.namespace, pod.owner or pod.uid, pod.claims, pod.node_terms, demands)
                why = blocked.get(shape)
                if why is None:
                    result = await self._choose(pod)
                    if not result.rejected:
                        tasks.create_task(self._lift(gated, result))
                        continue
                    if result.obstacle not in (Obstacle.FULL, Obstacle.INVALID):
                        continue
                    why = next(iter(result.rejected))[1]
                    blocked |= {shape: why} if demands else {}
                if events < MAX_EVENTS and self._told.get(pod.uid) != why.reason:
                    events += 1
                    tasks.create_task(self._tell(pod, "Gated", why))

    async def _choose(self, pod: Pod) -> FilterResult:
        stamp = time.time_ns() // 1000
        await asyncio.sleep(0)  # The patches of earlier pods get their turn.
        return await self._transactions.transact(
            stamp, partial(self._decide, pod, stamp), partial(FilterResult.refusal, set())
        )

    def _decide(self, pod: Pod, stamp: int, cluster: Cluster) -> FilterResult | Write[FilterResult]:
        attempt = self.engine.gate_attempt(pod, cluster)
        if not attempt.concerned and not self._is_surely_ungoverned(pod, cluster):
            return FilterResult.refusal(set(), Rejection("Moorage has not seen the pod's policy yet"))
        result, last = decide_at_gate(attempt, stamp, time.time()), cluster.all(PINS).get(pod.uid)
        if (last.groups if last else {}) == result.groups:
            return Write(result, ())
        return Write(result, [(PINS, pod.uid, result.record)], takes_room=result.record is not None)

    def _is_surely_ungoverned(self, pod: Pod, cluster: Cluster) -> bool:
        """The webhook's registration follows the controller's own watch, which the replica can trail."""
        direct = self.view.watch.cluster
        return (
            time.time() - self.view.seen_at(pod) >= UNGOVERNED_SECONDS
            and scopes(cluster) == scopes(direct)
            and namespace_labels(cluster, pod.namespace) == namespace_labels(direct, pod.namespace)
        )

    async def _lift(self, gated: GatedPod, result: FilterResult) -> None:
        pod = gated.pod
        path = self.writer.resources[PODS].path(pod.namespace, pod.name)
        if await self.writer.patch("pin", path, ungating_patch(gated, result.pinning)):
            self._lifted.add(pod.uid)
            LIFTED.labels("pinned" if result.pinning else "ungoverned").inc()
            group = result.pinning and result.pinning.annotations.get(GROUP_ANNOTATION)
            self.replica.decisions.note("gate", pod.key, f"pinned to {group}" if group else "released")
        elif cause := self.writer.rejection("pin", path):
            way_out = "Allow the patch, change the policy's groups, or run `moorage release`."
            await self._tell(pod, "CannotPin", Rejection("the pod cannot be pinned", f"{cause}. {way_out}"))

    async def _tell(self, pod: Pod, reason: str, why: Rejection) -> None:
        if self._told.get(pod.uid) != why.reason:
            self.replica.decisions.note("gate", pod.key, f"stays gated: {why.reason}")
            if await self.writer.event(PODS, pod, "Warning", reason, str(why)):
                self._told[pod.uid] = why.reason


def _turn(gated: GatedPod) -> tuple[int, str, int, str]:
    """Pods go by priority, then by age. A StatefulSet's pods of one second go by ordinal."""
    pod = gated.pod
    return -pod.priority, pod.created, len(pod.name), pod.name
