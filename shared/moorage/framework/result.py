"""The outcome of filtering one pod's candidate nodes."""

from collections.abc import Iterator, Set
from dataclasses import dataclass, field, replace

from moorage.cluster.rejection import Postponed, Rejection
from moorage.framework.answers import NodesByGroup
from moorage.framework.holds import AttemptRecord, Obstacle
from moorage.framework.questions import Question
from moorage.framework.quota import Pinning, Quota

ENGINE = "moorage"
"""Takes the place of a policy's name in a rejection that comes from the framework itself."""


@dataclass
class FilterResult:
    """The policies fill in `nodes`, `rejected` and `quotas`. The pipeline adds the rest."""

    nodes: Set[str]
    """The candidates that are left."""
    rejected: dict[tuple[str, Rejection], Set[str]] = field(default_factory=dict)
    """The other candidates, by policy name and rejection. Rejections with the same reason are equal."""
    quotas: dict[str, tuple[Quota, NodesByGroup]] = field(default_factory=dict)
    """Each quota policy's answer and groups, by policy name."""
    overflow: bool = False
    """Whether the quotas' fallback groups were open."""
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The groups that the pod's hold is charged to, by policy name."""
    pinning: Pinning | None = None
    """For a gated pod: what pins it to its group."""
    obstacle: Obstacle | None = None
    """Why no node is left."""
    worth_waiting: bool = False
    """Whether the obstacle will probably be gone within milliseconds."""
    record: AttemptRecord | None = None
    """The hold or wait to store for the pod."""
    _steps: list[tuple[str, Rejection, Set[str], Question | None]] = field(default_factory=list)

    @classmethod
    def refusal(cls, nodes: Set[str], why: Rejection) -> "FilterResult":
        """Reject all these nodes without asking any policy."""
        return cls(set(), {(ENGINE, why): nodes})

    def reject(
        self, policy: str, rejection: Rejection, nodes: Set[str], question: Question | None = None
    ) -> None:
        if lost := self.nodes & nodes:
            self.nodes = self.nodes - lost
            earlier = self.rejected.get((policy, rejection))
            self.rejected[policy, rejection] = earlier | lost if earlier else lost
            self._steps.append((policy, rejection, lost, question))

    def details(self) -> Iterator[tuple[str, str, Rejection]]:
        """Yield each policy, node and detailed rejection. Call it before the cluster changes."""
        for policy, rejection, nodes, question in self._steps:
            in_full = question and replace(question, brief=False)
            for node in nodes:
                own = in_full.answer(in_full.cluster.nodes[node]) if in_full else None
                yield policy, node, own or rejection

    @property
    def is_postponed(self) -> bool:
        """Whether some node was rejected only because a policy had no time to judge it."""
        return any(isinstance(rejection, Postponed) for _, rejection in self.rejected)

    def tally(self) -> dict[str, int]:
        return {rejection.reason: len(nodes) for (_, rejection), nodes in self.rejected.items()}
