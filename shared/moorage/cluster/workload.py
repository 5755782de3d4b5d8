"""The controllers whose replica count Moorage knows."""

from msgspec import field

from moorage.cluster.pod import Owner, Pod
from moorage.cluster.record import Record
from moorage.cluster.selector import Selector

SUSPENDED_AT = "moorage.dev/suspended-at"
"""Marks a job that Moorage has suspended, and will resume."""


class Role(Record, frozen=True):
    """Some pods of a workload that are alike, such as a training job's workers."""

    count: int
    name: str | None = None
    """The value of the label that tells its pods from the workload's others. None if all are alike."""
    template: Pod | None = None


class Workload(Record, frozen=True):
    """A controller of pods, such as a Deployment, StatefulSet or Job."""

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
    created: int = 0
    roles: tuple[Role, ...] | None = None
    """The pods that it still wants, unless those are simply `replicas` alike ones."""
    has_succeeded_pods: bool = False
    can_suspend: bool = False
    suspended_at: int = 0
    """When Moorage suspended it."""

    @property
    def as_owner(self) -> Owner:
        return Owner(self.group, self.kind, self.name, self.uid)
