"""The one way in which a worker writes: decide on the replica, record if nothing changed, or decide again.

Holds, job admissions, eviction budgets and volume allocations all go through `transact`, so they
treat a conflict, a stale call and an outage alike.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

import structlog
from prometheus_client import Counter

from moorage.cluster.grant import GrantChange
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.store.client import MAX_CHANGES, Outcome
from moorage.store.replica import Replica

log = structlog.get_logger()

A = TypeVar("A")

MAX_CONFLICTS = 200
"""How often one call decides again because another replica wrote first."""

# No wait is on record for these, so the controller finds their pods by the word Moorage.
UNAVAILABLE = Rejection("Moorage cannot record a decision until its state is current")
SUPERSEDED = Rejection("Moorage has answered a later call about the same object")
CONTENDED = Rejection("Moorage's replicas are too busy to record a decision")
TOO_LARGE = Rejection(f"Moorage cannot record more than {MAX_CHANGES} changes in one decision")

CONFLICTS = Counter("moorage_hold_conflicts", "Decisions made again because another replica wrote first.")
UNRECORDED = Counter("moorage_unrecorded_decisions", "Decisions that could not be recorded.", ["cause"])
_CAUSES = {UNAVAILABLE: "outage", SUPERSEDED: "superseded", CONTENDED: "contended", TOO_LARGE: "too-large"}


@dataclass(frozen=True)
class Write(Generic[A]):
    """An answer that may be given only if the state is current and `changes` are recorded."""

    answer: A
    changes: Sequence[GrantChange]
    takes_room: bool = True
    """Whether another replica's write could make this one wrong. If not, it is stored unconditionally."""
    unchecked: Callable[[], A] | None = None
    """The answer during an outage under `onFailure: allow`. Without one, the call is refused even then."""
    is_optional: bool = False
    """Whether the answer stands during an outage, because no limit depends on the record."""


class Transactions:
    def __init__(self, replica: Replica, on_failure: Literal["wait", "allow"]) -> None:
        self.replica = replica
        self._on_failure = on_failure
        # Calls to one worker take turns, or each would keep spoiling the others' comparison.
        self._turn = asyncio.Lock()

    async def transact(
        self, stamp: int, decide: Callable[[Cluster], A | Write[A]], refuse: Callable[[Rejection], A]
    ) -> A:
        """`decide` returns a `Write`, or a plain answer that needs no record. It may be called many times.

        `stamp` is the gateway's stamp on the call. `refuse` words the answer if nothing can be recorded.
        Only an outage falls under `onFailure`: a stale or contended call is refused whatever that says.
        """
        async with self._turn:
            for _ in range(MAX_CONFLICTS):
                write = decide(self.replica.cluster)
                if not isinstance(write, Write):
                    return write
                if len(write.changes) > MAX_CHANGES:
                    return refuse(_reported(TOO_LARGE))
                match await self._record(stamp, write):
                    case Outcome.WRITTEN:
                        return write.answer
                    case Outcome.SUPERSEDED:
                        return refuse(_reported(SUPERSEDED))
                    case Outcome.SETTLING | Outcome.LOST:
                        return self._during_outage(write, refuse)
                    case Outcome.CONFLICT:
                        CONFLICTS.inc()
                        self.replica.hurry()
        return refuse(_reported(CONTENDED))

    async def _record(self, stamp: int, write: Write[A]) -> Outcome:
        if self.replica.outage():
            return Outcome.LOST
        if not write.changes:
            return Outcome.WRITTEN
        return await self.replica.grant(stamp, write.changes, compare=write.takes_room)

    def _during_outage(self, write: Write[A], refuse: Callable[[Rejection], A]) -> A:
        if write.is_optional:
            return write.answer
        UNRECORDED.labels(_CAUSES[UNAVAILABLE]).inc()  # The replica has logged the outage's cause.
        return write.unchecked() if write.unchecked and self._on_failure == "allow" else refuse(UNAVAILABLE)


def _reported(rejection: Rejection) -> Rejection:
    UNRECORDED.labels(_CAUSES[rejection]).inc()
    log.warning("did not record a decision", cause=rejection.reason)
    return rejection
