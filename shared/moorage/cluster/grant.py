"""Records that workers write, as opposed to those that the watcher publishes."""

from typing import Any

from msgspec import field

from moorage.cluster.kind import Kind
from moorage.cluster.record import Record
from moorage.cluster.state import Cluster


class Grant(Record, frozen=True):
    """No listing can bring one back, so workers write back those they know after Redis is lost."""

    stamp: int = field(name="attempt")
    """The gateway's stamp, in microseconds. It is the first field because Redis scripts read it there."""

    def changes(self, kind: Kind[Any], key: str) -> "list[GrantChange]":
        """What to write in order to record it."""
        return [(kind, key, self)]

    def is_over(self, cluster: Cluster, now: float) -> bool:
        """Whether the watcher may remove it. Asked ten times a second."""
        raise NotImplementedError


GrantChange = tuple[Kind[Any], str, Grant | None]
