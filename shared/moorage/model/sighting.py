"""A node as Volcano shows it in the middle of a cycle, and what it is expected to show."""

from collections.abc import Sequence

from msgspec import Raw, field

from moorage.model.pod import Pod
from moorage.model.record import Record


class Sighting(Record, frozen=True):
    node: str
    tasks: frozenset[str] = frozenset()
    """The UIDs of all pods that Volcano has on the node."""
    tentative: tuple[Pod, ...] = ()
    """Those among them that no watch may have shown there yet."""
    is_busy: bool = False
    """The task fits only once other pods have left, so it cannot be bound here in this cycle."""


class Standing(Record, frozen=True):
    """What one task would be told about other nodes, provided that they show nothing new."""

    answers: Sequence[tuple[str, Raw]] = ()
    """Reasons, each with a JSON list of nodes. The empty reason passes them, and the task holds those."""
    peers: frozenset[str] = frozenset()
    """The UIDs of the scheduler's other tasks that have a hold."""
    placed: dict[str, set[str]] = field(default_factory=dict)
    """By node: those that are known to be on it."""

    def foresees(self, sighting: Sighting) -> bool:
        shown = self.peers & sighting.tasks
        return shown == self.placed.get(sighting.node, set()) and all(
            pod.uid in shown for pod in sighting.tentative
        )
