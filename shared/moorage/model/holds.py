"""What the filter records about a pod that is not bound yet: a hold if it passed, a wait if not."""

from enum import StrEnum

from msgspec import field

from moorage.model.pod import Pod
from moorage.model.record import Record


class Attempt(Record, frozen=True):
    attempt: int
    """The gateway's stamp, in microseconds. It is the first field because Redis scripts read it there."""
    pod: Pod
    """The version that was filtered, which the watch may not have shown yet."""
    at: float
    """Unix time."""


class Hold(Attempt, frozen=True):
    """A charge against everywhere the pod could land, until the watch shows where it did."""

    nodes: frozenset[str] = frozenset()
    """Empty if the pod consumes nothing that is counted per node."""
    pools: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By policy name: the quotas it is charged to."""


class Obstacle(StrEnum):
    """Why no candidate was offered."""

    FULL = "full"
    """No acceptable node can take the pod."""
    HOLDS = "holds"
    """It would fit but for other pods' holds."""
    SAMPLE = "sample"
    """An acceptable node seems to have room, but the scheduler's sample left it out."""
    UNSEEN = "unseen"
    """The call came before the watch showed something that the answer depends on."""
    INVALID = "invalid"
    """The pod or its policy has to be corrected."""


class Wait(Attempt, frozen=True):
    """A pod that Moorage turned away, so that it can be woken."""

    obstacle: Obstacle
    since: float
    """When it was first turned away."""
    full_since: float | None = None
    """When it was first turned away by something other than holds or sampling."""
