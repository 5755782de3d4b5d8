"""Webster (Sainte-Laguë) division of replicas among groups.

Replicas are handed out one at a time, each to the group with the highest weight / (2 * held + 1).
Ties go to the group that holds fewer, then by name. Minimums are filled first, and a group at its
maximum is passed over. That fixes one sequence of seats, whatever the replica count, so scaling up
never shrinks a group and scaling down can follow the sequence backwards.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

Turn = tuple[bool, int, int, str]
"""Sorts as the seats are handed out."""


@dataclass(frozen=True)
class Share:
    name: str
    weight: int = 1
    min: int = 0
    max: int | None = None

    def limited_to(self, limit: int | None) -> "Share":
        if limit is None or (self.max is not None and self.max <= limit):
            return self
        return Share(self.name, self.weight, min(self.min, limit), limit)

    def most(self, limit: int) -> int:
        """How many of `limit` seats it could ever get. With weight 0 that is its minimum."""
        ceiling = self.min if self.weight == 0 else self.max
        return limit if ceiling is None else min(ceiling, limit)


class Division:
    def __init__(self, shares: Sequence[Share]) -> None:
        self._shares = shares
        # Whole multiples of 1 / weight keep the comparison exact.
        self._scale = math.lcm(*(share.weight or 1 for share in shares))

    def turn(self, share: Share, held: int) -> Turn:
        """When a group that holds this many gets its next seat."""
        return held >= share.min, (2 * held + 1) * (self._scale // (share.weight or 1)), held, share.name

    def seat(self, share: Share, held: int, limit: int) -> int | None:
        """That seat's place in the sequence, from 0. None if it never comes, or not before `limit`."""
        if held >= share.most(limit):
            return None
        turn = self.turn(share, held)
        place = sum(
            bisect_left(range(other.most(limit)), turn, key=partial(self.turn, other))
            for other in self._shares
        )
        return place if place < limit else None

    def divide(self, replicas: int) -> dict[str, int]:
        """Seats per group. They sum to `replicas` unless the maximums allow fewer."""
        minimums_only = replicas <= sum(share.min for share in self._shares)
        bounds = [
            (0, share.min) if minimums_only else (share.min, share.most(replicas)) for share in self._shares
        ]

        def seats_up_to(cost: int) -> dict[str, int]:
            return {
                share.name: max(low, min(high, (cost * (share.weight or 1) // self._scale + 1) // 2))
                for share, (low, high) in zip(self._shares, bounds, strict=True)
            }

        # Search for the dearest seat that is certainly given, since walking the sequence
        # would let one absurd replica count stall a worker. Only ties are then left.
        given, too_many = 0, (2 * replicas + 2) * self._scale
        while too_many - given > 1:
            middle = (given + too_many) // 2
            if sum(seats_up_to(middle).values()) <= replicas:
                given = middle
            else:
                too_many = middle
        seats, with_ties = seats_up_to(given), seats_up_to(too_many)
        tied = sorted((held, name) for name, held in seats.items() if with_ties[name] > held)
        for _, name in tied[: replicas - sum(seats.values())]:
            seats[name] += 1
        return seats
