"""Where the watcher's objects come from."""

from typing import Protocol

from moorage.cluster.pod import Pod
from moorage.cluster.volumes import Claim
from moorage.framework.config import Config
from moorage.framework.watching.outbox import Outbox
from moorage.store.replica import Replica

WatchedClaim = tuple[str, Claim | None]
"""The name of one of a pod's claims, and what the watch has shown of it."""


class Source(Protocol):
    """Made anew for each term, so that a leader never publishes what it saw before another led."""

    live: bool
    """Whether it will show the pods that are being scheduled."""

    async def run(self, outbox: Outbox) -> None: ...

    async def poll(self, outbox: Outbox, replica: Replica, config: Config) -> None:
        """Publish the metrics that the objects in `replica` call for."""

    def current_at(self) -> float | None:
        """The Unix time up to which it is known to be alive. None until the first complete listing."""

    def problem(self) -> str: ...

    def absent(self) -> tuple[str, ...]:
        """Moorage's own kinds that are not installed."""

    async def confirms(self, asked: Pod, watched: Pod | None, *claims: WatchedClaim) -> bool:
        """Whether `watched` and `claims` are all there is to know about that pod right now."""
