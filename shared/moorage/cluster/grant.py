"""Records that workers write, as opposed to those that the watcher publishes."""

from moorage.cluster.record import Record
from moorage.cluster.state import Cluster


class Grant(Record, frozen=True):
    """No listing can bring one back, so workers write back those they know after Redis is lost."""

    attempt: int
    """The gateway's stamp, in microseconds. It is the first field because Redis scripts read it there."""

    def is_over(self, cluster: Cluster, now: float) -> bool:
        """Whether the watcher may remove it. Asked ten times a second."""
        raise NotImplementedError
