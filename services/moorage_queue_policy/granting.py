"""Deciding on the replica and recording by compare-and-append, until no other replica got in between."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar

from moorage.model.cluster import Cluster
from moorage.state.replica import MOST_CONFLICTS, Replica
from moorage.state.store import MOST_CHANGES, GrantChange, Outcome

A = TypeVar("A")


class Granter:
    def __init__(self, replica: Replica) -> None:
        self.replica = replica
        self._turn = asyncio.Lock()

    async def decide(self, decide: Callable[[Cluster], tuple[A, Sequence[GrantChange]]]) -> A | None:
        """The answer, once what it grants is on record. None if that cannot be done now."""
        async with self._turn:
            for _ in range(MOST_CONFLICTS):
                answer, grants = decide(self.replica.cluster)
                if not grants:
                    return answer
                if self.replica.outage() or len(grants) > MOST_CHANGES:
                    return None
                outcome = await self.replica.grant(grants)
                if outcome is Outcome.WRITTEN:
                    return answer
                if outcome is not Outcome.CONFLICT:
                    return None
        return None
