"""What the watcher says about the state it publishes."""

from typing import Literal

from moorage.cluster.record import Record

Phase = Literal["listing", "settling", "open"]
"""An epoch's life: the first listing, a pause in which workers write back their holds, then service."""


class SourceStatus(Record, frozen=True):
    phase: Phase
    current_at: float
    """The Unix time up to which every watch is known to have been alive."""
    live: bool
    """Whether the source is an API server. Files never show the pods that are being scheduled."""
    problem: str = ""
    at: float = 0
    """When this was written, about once a second."""
    absent: tuple[str, ...] = ()
    """Moorage's own kinds whose CRD is not installed. Any other kind that is empty really has no objects."""
    opened_at: float = 0
    """When this epoch began. Nothing is known of the schedulers' calls before that."""
