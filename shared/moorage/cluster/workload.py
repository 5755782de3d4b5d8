"""The controllers whose replica count Moorage knows."""

from msgspec import field

from moorage.cluster.pod import Owner
from moorage.cluster.record import Record
from moorage.cluster.selector import Selector


class Workload(Record, frozen=True):
    """A Deployment, ReplicaSet, StatefulSet, Job or Argo Rollout."""

    group: str
    kind: str
    namespace: str
    name: str
    uid: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    owner: Owner | None = None
    selector: Selector | None = None
    replicas: int = 1
    """The wanted number of pods. For a Job, that is how many it runs at once."""
    surge: int = 0
    """How many pods beyond `replicas` a rolling update may add."""
    revision: int = 0
    """A ReplicaSet's revision. Among those of a Deployment or Rollout, the newest has the highest."""
    first_ordinal: int = 0
    deleting: bool = False

    @property
    def as_owner(self) -> Owner:
        return Owner(self.group, self.kind, self.name, self.uid)
