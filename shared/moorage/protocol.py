"""What the gateway and the workers say to each other, as JSON over HTTP.

Lists of node names stay raw JSON from the scheduler's request to the worker and back, so the
gateway never has to build them.
"""

import msgspec

from moorage.model.pod import Pod
from moorage.model.record import Record

REQUEST_ID = "X-Request-Id"

FILTER = "/v1/filter"
PREEMPT = "/v1/preempt"
PRIORITIZE = "/v1/prioritize"

NULL = msgspec.Raw(b"null")


class FilterRequest(Record, frozen=True):
    pod: Pod
    nodes: msgspec.Raw
    attempt: int = 0
    dry_run: bool = False


class FilterAnswer(Record, frozen=True):
    nodes: msgspec.Raw = NULL
    """Null if every candidate passed."""
    rejected: msgspec.Raw = msgspec.Raw(b"{}")
    """Reasons by node name."""
    scored: bool = False
    """Whether any policy has a score for this pod."""


class PrioritizeRequest(Record, frozen=True):
    pod: Pod
    nodes: msgspec.Raw


class PrioritizeAnswer(Record, frozen=True):
    scores: dict[str, float]
    """From 0 to 10. Zeros are left out."""


class PreemptRequest(Record, frozen=True):
    pod: Pod
    victims: dict[str, frozenset[str]]
    """UIDs by node name."""


class PreemptAnswer(Record, frozen=True):
    nodes: list[str]


decode_names = msgspec.json.Decoder(list[str]).decode
