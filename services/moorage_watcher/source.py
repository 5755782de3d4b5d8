"""Where the watcher's objects come from."""

from typing import Any, Protocol

import structlog

from moorage.cluster.kind import Kind
from moorage.cluster.pod import Pod
from moorage.cluster.policy_object import PolicyObject
from moorage.cluster.record import Record
from moorage.cluster.volumes import Claim
from moorage_watcher.outbox import Outbox

log = structlog.get_logger()

WatchedClaim = tuple[str, Claim | None]
"""The name of one of a pod's claims, and what the watch has shown of it."""


class Source(Protocol):
    """Made anew for each term, so that a leader never publishes what it saw before another led."""

    live: bool
    """Whether it will show the pods that are being scheduled."""

    async def run(self, outbox: Outbox) -> None: ...

    def current_at(self) -> float | None:
        """The Unix time up to which it is known to be alive. None until the first complete listing."""

    def problem(self) -> str: ...

    async def confirms(self, asked: Pod, watched: Pod | None, *claims: WatchedClaim) -> bool:
        """Whether `watched` and `claims` are all there is to know about that pod right now."""


def warn_if_invalid(kind: Kind[Any], key: str, record: Record) -> None:
    if isinstance(record, PolicyObject) and record.error:
        log.warning("invalid object", kind=kind.name, key=key, cause=record.error)
