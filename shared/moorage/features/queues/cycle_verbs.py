"""The end of one of Volcano's cycles."""

import time
from collections.abc import Callable, Iterator
from itertools import islice

from msgspec.structs import replace

from moorage.cluster.grant import GrantChange
from moorage.cluster.state import Cluster
from moorage.features.queues.records import ADMISSIONS
from moorage.framework.holds import HOLDS, Stage, open_holds
from moorage.protocol import CycleRequest, Vote
from moorage.store.client import MAX_CHANGES
from moorage.store.transaction import Transactions, Write

AFTER_CYCLE_SECONDS = 5
"""Volcano binds pods and writes PodGroups after it closes a cycle. What has not shown by now was dropped."""
BINDING_SECONDS = 10
"""How much longer a hold stays for a task that Volcano has shown on a node."""


class CycleVerbs:
    def __init__(self, transactions: Transactions, clock: Callable[[], float] = time.time) -> None:
        self._transactions = transactions
        self._clock = clock

    async def ended(self, request: CycleRequest) -> Vote:
        expires = self._clock() + AFTER_CYCLE_SECONDS

        def shorten(cluster: Cluster) -> bool | Write[bool]:
            """The answer is whether more may be left than one write can take."""
            changes = list(islice(_left_behind(cluster, request.stamp, expires), MAX_CHANGES))
            return Write(len(changes) == MAX_CHANGES, changes) if changes else False

        await self._transactions.replica.catch_up()
        while await self._transactions.transact(request.stamp, shorten, lambda _: False):
            pass
        return Vote()


def _left_behind(cluster: Cluster, stamp: int, expires: float) -> Iterator[GrantChange]:
    """Each keeps its stamp, so that the next cycle's calls still supersede it."""
    for hold in open_holds(cluster):
        if hold.stage is not None and hold.stamp < stamp and not hold.expires:
            yield (
                HOLDS,
                hold.pod.uid,
                replace(hold, expires=expires + (BINDING_SECONDS if hold.stage is Stage.PLACED else 0)),
            )
    for key, admission in cluster.all(ADMISSIONS).items():
        if admission.stamp < stamp and expires < admission.expires < admission.lapses:
            yield ADMISSIONS, key, replace(admission, expires=expires)
