"""Why a node, or every node, cannot take a pod."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Rejection:
    reason: str
    """A fixed string. Schedulers tally equal reasons, so it has no node names and no numbers."""
    detail: str = field(default="", compare=False)
    """The names and numbers. A scheduler sees them only if the pod is rejected everywhere alike."""
    short_by: float = field(default=0, compare=False)
    """How far the node is from fitting, in any unit. `explain` shows the nearest nodes first."""
    remedy: str = field(default="", compare=False)
    """What would end this rejection, for `explain`. Without one, it gives the policy's."""

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}" if self.detail else self.reason


@dataclass(frozen=True)
class Unseen(Rejection):
    """The watch has not shown something yet. The call waits briefly, then the pod is retried."""


@dataclass(frozen=True)
class Postponed(Rejection):
    """The policy had no time left to judge the node. The answer is not cached, so a later call asks again."""
