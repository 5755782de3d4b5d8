"""One entry in the log of recent decisions."""

from msgspec import field

from moorage.model.record import Record


class Decision(Record, frozen=True):
    at: float
    verb: str
    subject: str
    """A pod's or a job's `namespace/name`."""
    outcome: str
    reasons: dict[str, int] = field(default_factory=dict)
    """How many nodes were rejected for each."""
    request_id: str = ""
