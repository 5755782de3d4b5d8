"""How a feature places one policy object's pods again on paper, which shows what that policy changes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Generic

from moorage.cluster.node import Node
from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection
from moorage.framework.policy import D


class Replay(ABC, Generic[D]):
    """It starts with none of the policy's pods placed, and knows no other policy."""

    depends_on_node: bool = True
    """Whether another node could take a pod that its own does not."""

    @abstractmethod
    def demand(self, pod: Pod) -> D | Rejection:
        """Pods with equal demands get the same answers. A rejection is for every node."""

    @abstractmethod
    def admit(self, demand: D, node: Node, *, overflow: bool) -> Rejection | None:
        """Count the pod on the node, or say why not. `overflow` says that it has found no better node."""

    def peers(self, pod: Pod) -> Iterable[Pod] | None:
        """Pods among which are all that can change the answer for this one on its node. None means all."""
        return None
