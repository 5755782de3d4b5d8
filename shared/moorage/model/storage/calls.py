"""What the gateway asks a filter worker about local volumes."""

from moorage.model.record import Record

ALLOCATE = "/v1/allocate"
STORAGE_GAUGES = "/v1/storage-gauges"


class AllocateRequest(Record, frozen=True):
    claim: str
    """As namespace/name."""
    node: str
    attempt: int


class AllocateAnswer(Record, frozen=True):
    type: str = ""
    pool: str = ""
    refusal: str = ""
    lacks_space: bool = False


class GaugesRequest(Record, frozen=True):
    pass


class GaugesAnswer(Record, frozen=True):
    text: str
    """In Prometheus' text format."""
