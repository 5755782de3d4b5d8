"""What the queue-policy worker records about the jobs of policies that select pods."""

from msgspec import field

from moorage.cluster.grant import Grant
from moorage.cluster.kind import Kind
from moorage.cluster.pod import Owner
from moorage.cluster.quantity import Resources
from moorage.cluster.selector import Selector
from moorage.cluster.state import Cluster
from moorage.framework.holds import ATTEMPT_KINDS


class Reservation(Grant, frozen=True):
    """A job's place in line, and once it is admitted its share of each limit."""

    namespace: str
    owner: Owner
    queued_at: float
    labels: dict[str, str] = field(default_factory=dict)
    """The labels that the job was admitted with. A later edit moves no charge."""
    queue: str = ""
    shares: dict[str, Resources] = field(default_factory=dict)
    """What is kept for it, by the limit's key. That includes its pods that do not exist yet."""
    admitted_at: float = 0
    checked: tuple[str, ...] = ()
    """The keys of the enforced limits that its pods were admitted under."""
    has_pods: bool = False
    """Whether any pod has been admitted."""
    has_started: bool = False
    """Whether all its pods have had a node, or one has succeeded. It then never has to give way."""
    empty_since: float = 0
    gave_way_at: float = 0
    priority: int | None = None
    """After it gave way: the priority that puts it behind the jobs that were waiting."""
    reason: str = ""
    """Why its pods wait, if any do."""
    detail: str = ""

    def is_over(self, cluster: Cluster, now: float) -> bool:
        """Only the worker ends one, in the transaction that hands its share to another job."""
        return False


class AdmittedPod(Grant, frozen=True):
    """A pod that has its part of a reservation, and so may be placed. It stays in that job until it ends."""

    pod: str
    """`namespace/name`."""
    uid: str
    job: str
    """The reservation's key."""
    affinity: Selector = ()
    """Keeps it to the class of nodes that its share is for."""

    def is_over(self, cluster: Cluster, now: float) -> bool:
        if pod := cluster.pod(self.pod, self.uid):
            return pod.finished
        return not any(self.uid in cluster.all(kind) for kind in ATTEMPT_KINDS)


RESERVATIONS = Kind("reservations", Reservation)
ADMITTED_PODS = Kind("admittedpods", AdmittedPod)
