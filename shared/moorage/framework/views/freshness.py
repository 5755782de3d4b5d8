"""How old the state is, and which part is to blame if it is not current."""

from typing import NamedTuple

from moorage.cluster.state import Cluster

SILENCE_SECONDS = 5
"""The watcher writes its status every second, and a standby takes over within this time."""


class Freshness(NamedTuple):
    age: float
    """The seconds since every watch was last known to be alive."""
    part: str = ""
    """`Redis`, `watcher` or `API server`. Empty while the state is current."""
    problem: str = ""


def freshness(cluster: Cluster, redis_problem: str, max_age: float, now: float) -> Freshness:
    """Each part hides those behind it, so the nearest that fails is named."""
    source = cluster.source
    age = round(max(0, now - source.current_at), 1) if source else 0
    if redis_problem:
        return Freshness(age, "Redis", redis_problem)
    if source is None or now - source.at > SILENCE_SECONDS:
        return Freshness(age, "watcher", "no watcher is publishing")
    if source.problem or age > max_age:
        part = "API server" if source.live else "watcher"
        return Freshness(age, part, source.problem or "the API server's watches are silent")
    return Freshness(age) if source.phase == "open" else Freshness(age, "watcher", source.phase)
