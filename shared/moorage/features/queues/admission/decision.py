"""What one pass makes of one job."""

from dataclasses import dataclass, field

from moorage.cluster.rejection import Rejection
from moorage.cluster.selector import Selector
from moorage.features.queues.admission.members import QueuedJob
from moorage.features.queues.selection.records import Reservation
from moorage.features.queues.usage import Account


@dataclass(frozen=True)
class Held:
    why: Rejection
    """With the numbers of this moment."""
    account: Account | None = None
    place: int = 0
    """The job's place in that account's line, from 1. It is 0 if no job's end would let it start."""

    def __str__(self) -> str:
        return f"{self.why}. It is number {self.place} in line" if self.place else str(self.why)


@dataclass
class JobDecision:
    job: QueuedJob
    reservation: Reservation | None
    affinities: dict[str, Selector] = field(default_factory=dict)
    """The admitted pods, by UID."""
    held: Held | None = None
    """Why its other pods wait."""
