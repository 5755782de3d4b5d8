"""What all policy objects share."""

from moorage.cluster.record import Record


class PolicyObject(Record, frozen=True):
    namespace: str
    name: str
    uid: str = ""
    generation: int = 0
    error: str = ""
    """Why the spec could not be read. As much as could be read is kept, to find the pods concerned."""
