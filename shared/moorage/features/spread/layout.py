"""Plans how a workload's remaining pods can meet both the weights and the pods' own spread over zones.

Say spot has no nodes in zone c, and every zone needs ten pods. Zone c then takes ten of on-demand's share,
so none of that may be spent in other zones. This is a flow problem: pods flow from each group, through
the zones where it has room, to what each zone may take. "Zone" stands for any topology domain here.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

MAX_LEVELS = 8
"""How many values for the emptiest zone's final count are tried. Only a `maxSkew` above this has more."""

Cell = tuple[str, str]
"""A group and a zone."""


@dataclass(frozen=True)
class Layout:
    pods: int
    """How many are still to be placed."""
    deficits: Mapping[str, int]
    """How many of those pods each group should get."""
    room: Mapping[Cell, int]
    counts: Mapping[str, int]
    """How many pods each zone has. Empty zones are included."""
    max_skew: int
    floor_is_zero: bool = False
    """Whether skew is measured from zero, as under anti-affinity or with fewer zones than `minDomains`."""

    def best_cells(self) -> set[Cell]:
        """Where the next pod can go without lowering the number of pods that meet both."""
        best = max((self._flow(level) for level in self._levels()), key=lambda flow: flow.total)
        return {
            (group, zone)
            for (group, zone), room in self.room.items()
            if room and best.can_use(("group", group), ("zone", zone))
        }

    def _levels(self) -> range:
        """The counts that the emptiest zone can end up with."""
        if self.floor_is_zero or not self.counts:
            return range(1)
        total, zones = sum(self.counts.values()) + self.pods, len(self.counts)
        lowest, highest = max(0, -(-total // zones) - self.max_skew), total // zones
        return range(min(lowest, highest), highest + 1, 1 + (highest - lowest) // MAX_LEVELS)

    def _flow(self, level: int) -> "_Flow":
        """Each zone must reach `level`, and the pods left over may raise zones by up to the skew."""
        flow, spare = _Flow(), self.pods
        flow.connect("source", "pods", self.pods)
        for group, deficit in self.deficits.items():
            flow.connect("pods", ("group", group), deficit)
        for (group, zone), room in self.room.items():
            flow.connect(("group", group), ("zone", zone), room)
        for zone, count in self.counts.items():
            spare -= max(0, level - count)
            flow.connect(("zone", zone), "sink", level - count)
            flow.connect(("zone", zone), "spare", level + self.max_skew - max(level, count))
        flow.connect("spare", "sink", spare)
        flow.maximize("source", "sink")
        return flow


class _Flow:
    """A maximum flow, by shortest augmenting paths."""

    def __init__(self) -> None:
        self.total = 0
        self._left: defaultdict[Hashable, dict[Hashable, int]] = defaultdict(dict)
        """Each edge's unused capacity. That of its reverse is its flow."""

    def connect(self, start: Hashable, end: Hashable, capacity: int) -> None:
        self._left[start][end], self._left[end][start] = max(0, capacity), 0

    def maximize(self, source: Hashable, sink: Hashable) -> None:
        while path := self._path(source, sink):
            amount = min(self._left[start][end] for start, end in path)
            for start, end in path:
                self._left[start][end] -= amount
                self._left[end][start] += amount
            self.total += amount

    def can_use(self, start: Hashable, end: Hashable) -> bool:
        """Whether some maximum flow uses this edge: it does so now, or flow can be rerouted through it."""
        return bool(self._path(end, start))

    def _path(self, start: Hashable, end: Hashable) -> list[tuple[Hashable, Hashable]]:
        """The edges of a shortest path with capacity left. Empty if there is none."""
        before, queue = {start: start}, deque([start])
        while queue and end not in before:
            here = queue.popleft()
            for there, left in self._left[here].items():
                if left and there not in before:
                    before[there] = here
                    queue.append(there)
        path = []
        while end in before and end != start:
            path.append((before[end], end))
            end = before[end]
        return path
