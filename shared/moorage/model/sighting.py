"""A node as Volcano shows it in the middle of a cycle."""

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
