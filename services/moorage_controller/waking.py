"""Wakes waiting pods.

kube-scheduler parks a rejected pod for up to five minutes, and learns nothing of holds, policies
or Redis. Any change to the pod, even an annotation, makes it try again.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Hashable, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from moorage.cluster.kinds import UNSCHEDULABLE_PODS
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.framework.attempt import SchedulingAttempt
from moorage.framework.controller.reconciler import Reconciler
from moorage.framework.controller.writer import woken_now
from moorage.framework.holds import HOLDS, WAITS, Obstacle
from moorage.framework.pipeline import filter_some
from moorage.protocol import NO_WORKER
from moorage.slices import in_slices

KUBE_SCHEDULER_WORDS = "nodes are available"
"""kube-scheduler writes "0/3 nodes are available", and Volcano "unavailable". Either can have any name."""

BATCH = 32
"""How many pods of one owner are woken in a pass. One free seat should not wake a thousand pods."""
FIRST_DELAY_SECONDS = 0.5
LONGEST_DELAY_SECONDS = 10
EAGER_TRIES = 20
"""After this many wakes, or once the scheduler stops asking Moorage, the delay grows to five minutes."""
SCHEDULER_DELAY_SECONDS = 300


class Prospects(NamedTuple):
    acceptable: Set[str]
    """The nodes that Moorage would take."""
    has_room: bool


@dataclass
class Sleeper:
    acceptable: Set[str] | None = None
    """The nodes that Moorage would have taken when it was last looked at or woken."""
    tries: int = 0
    not_before: float = 0
    woken_for: int = 0
    """The attempt that had failed when it was last woken."""


@dataclass
class Waking(Reconciler):
    pause = 0.05

    _epoch: str = ""
    _sleepers: dict[str, Sleeper] = field(default_factory=dict)
    _owed: set[str] = field(default_factory=set)
    """Pods whose wait may have been lost with Redis, or whose wake with the last leader."""
    _shapes: dict[str, int] = field(default_factory=dict)
    """By UID, a number that pods with the same prospects share. It holds until the cluster changes."""
    _numbers: dict[Hashable, int] = field(default_factory=dict)
    _version: object = None

    async def act(self, cluster: Cluster) -> None:
        waiting = {
            pod.uid: pod
            for pod in cluster.find(UNSCHEDULABLE_PODS)
            if is_parked(pod) and NO_WORKER not in pod.unschedulable  # Those are for `Resuming`.
        }
        if self._epoch != self.replica.epoch:
            self._epoch, self._sleepers, self._owed = self.replica.epoch, {}, set(waiting)
        self._sleepers = {uid: sleeper for uid, sleeper in self._sleepers.items() if uid in waiting}
        self._owed.intersection_update(waiting)
        due: list[tuple[Pod, Set[str]]] = []
        batch: Counter[Hashable] = Counter()
        known: dict[int, Prospects] = {}
        if self._version != (version := self.replica.version):
            self._version, self._shapes, self._numbers = version, {}, {}
        async for pod in in_slices(sorted(waiting.values(), key=lambda pod: (-pod.priority, pod.created))):
            if (
                batch[pod.owner] < BATCH
                and (acceptable := self._reason_to_wake(pod, cluster, known)) is not None
            ):
                batch[pod.owner] += 1
                due.append((pod, acceptable))
        await asyncio.gather(*(self._wake(pod, acceptable, cluster) for pod, acceptable in due))

    def _reason_to_wake(self, pod: Pod, cluster: Cluster, known: dict[int, Prospects]) -> Set[str] | None:
        """The nodes that Moorage would take now, if the pod should try again."""
        wait = cluster.all(WAITS).get(pod.uid)
        # A rejection during an outage has no wait on record, but its reason names Moorage.
        in_outage = wait is None and "Moorage" in pod.unschedulable
        if pod.uid in cluster.all(HOLDS) or not (wait or in_outage or pod.uid in self._owed):
            return None
        if (shape := self._shapes.get(pod.uid, -1)) not in known:
            attempt = self.engine.attempt(pod, cluster)
            if not (wait or in_outage or attempt.concerned):
                self._owed.discard(pod.uid)
                return None
            shape = self._shapes[pod.uid] = self._numbers.setdefault(_shape(attempt), len(self._numbers))
            if shape not in known:
                nodes = filter_some(attempt, cluster.nodes.keys(), time.time()).nodes
                known[shape] = Prospects(nodes, bool(attempt.with_room(nodes)))
        acceptable, has_room = known[shape]
        sleeper = self._sleepers.setdefault(pod.uid, Sleeper())
        if sleeper.acceptable is None:
            # Such a rejection says nothing about room, and the pod has not had its chance to preempt.
            passing = wait is None or wait.obstacle is not Obstacle.FULL
            sleeper.acceptable = frozenset() if passing else acceptable
        if acceptable is not sleeper.acceptable and not acceptable <= sleeper.acceptable:
            sleeper.tries = 0
            return acceptable
        sleeper.acceptable = acceptable
        return acceptable if has_room and time.monotonic() >= sleeper.not_before else None

    async def _wake(self, pod: Pod, acceptable: Set[str], cluster: Cluster) -> None:
        wait = cluster.all(WAITS).get(pod.uid)
        if await self.writer.annotate("wake", pod, woken_now(), exact=False):
            sleeper, stamp = self._sleepers[pod.uid], wait.stamp if wait else 0
            eager = stamp != sleeper.woken_for and sleeper.tries < EAGER_TRIES
            longest = LONGEST_DELAY_SECONDS if eager else SCHEDULER_DELAY_SECONDS
            sleeper.not_before = time.monotonic() + min(
                FIRST_DELAY_SECONDS * 2 ** min(sleeper.tries, 10), longest
            )
            sleeper.acceptable, sleeper.woken_for = acceptable, stamp
            sleeper.tries += 1
            self._owed.discard(pod.uid)


def is_parked(pod: Pod) -> bool:
    """Volcano tries all its pods in every cycle. But kube-scheduler can be given a PodGroup's pods too."""
    return not pod.job or KUBE_SCHEDULER_WORDS in pod.unschedulable


def _shape(attempt: SchedulingAttempt) -> Hashable:
    """What decides a pod's prospects. Siblings have it in common, and so share the work."""
    pod, wait = attempt.pod, attempt.wait
    return (
        pod.namespace,
        pod.owner,
        pod.job,
        pod.labels.get("controller-revision-hash"),
        pod.priority,
        pod.uid if pod.nominated else "",
        attempt.refusal,
        tuple(demand for _, demand in attempt.demands),
        attempt.checks.key,
        # Overflow begins with time alone. To the second is close enough.
        (int(wait.since), int(wait.full_since or 0), wait.obstacle) if wait else None,
    )
