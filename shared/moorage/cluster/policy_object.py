"""What all policy objects share."""

from moorage.cluster.record import Record


class PolicyObject(Record, frozen=True):
    namespace: str
    name: str
    uid: str = ""
    generation: int = 0
    error: str = ""
    """Why the spec could not be read. As much as could be read is kept, to find the pods concerned."""


class Readiness(Record, frozen=True):
    """The Ready condition that the controller last wrote."""

    is_ready: bool
    reason: str
    message: str
    generation: int


class PodPolicy(PolicyObject, frozen=True):
    """A policy object that selects pods, and has a Ready condition."""

    created: int = 0
    ready: Readiness | None = None
