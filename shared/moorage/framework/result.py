"""Which candidates are left for a pod, and why the others are not."""

from collections.abc import Iterator, Set
from dataclasses import dataclass, field, replace

from moorage.cluster.rejection import Postponed, Rejection
from moorage.framework.answers import Pools
from moorage.framework.policy import Quota
from moorage.framework.questions import Question


@dataclass
class Fit:
    nodes: Set[str]
    rejected: dict[tuple[str, Rejection], Set[str]] = field(default_factory=dict)
    """By policy name and rejection. Rejections with one reason are equal, whatever their details."""
    quotas: dict[str, tuple[Quota, Pools]] = field(default_factory=dict)
    """By policy name, each with the nodes of its pools."""
    _steps: list[tuple[str, Rejection, Set[str], Question | None]] = field(default_factory=list)

    def reject(
        self, policy: str, rejection: Rejection, nodes: Set[str], question: Question | None = None
    ) -> None:
        if lost := self.nodes & nodes:
            self.nodes = self.nodes - lost
            earlier = self.rejected.get((policy, rejection))
            self.rejected[policy, rejection] = earlier | lost if earlier else lost
            self._steps.append((policy, rejection, lost, question))

    def details(self) -> Iterator[tuple[str, str, Rejection]]:
        """The policy, node and rejection, with each node's own numbers. Ask before the cluster changes."""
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
