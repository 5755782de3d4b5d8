"""Which candidates are left for a pod, and why the others are not."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field

from moorage.engine.cache import Table
from moorage.model.policy import Quota, Rejection


@dataclass
class Fit:
    nodes: set[str]
    rejected: dict[tuple[str, Rejection], set[str]] = field(default_factory=dict)
    """By policy name and rejection. Rejections with one reason are equal, whatever their details."""
    quotas: dict[str, tuple[Quota, Table[str | None]]] = field(default_factory=dict)
    """By policy name, each with the nodes of its pools."""
    _steps: list[tuple[str, Rejection, set[str], Mapping[str, Rejection]]] = field(default_factory=list)

    def reject(
        self,
        policy: str,
        rejection: Rejection,
        nodes: Set[str],
        by_node: Mapping[str, Rejection] | None = None,
    ) -> None:
        if lost := self.nodes.intersection(nodes):
            self.nodes -= lost
            self.rejected.setdefault((policy, rejection), set()).update(lost)
            self._steps.append((policy, rejection, lost, by_node or {}))

    def details(self) -> Iterator[tuple[str, str, Rejection]]:
        """The policy, node and rejection, with each node's own numbers."""
        for policy, rejection, nodes, by_node in self._steps:
            yield from ((policy, node, by_node.get(node, rejection)) for node in nodes)

    def tally(self) -> dict[str, int]:
        return {rejection.reason: len(nodes) for (_, rejection), nodes in self.rejected.items()}
