"""Keeps a plugin's failure to the pods that it concerns."""

import math
import traceback
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, cast

import msgspec

from moorage.cluster.kinds import NODES
from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection
from moorage.cluster.scopes import PodScope
from moorage.cluster.state import Cluster
from moorage.framework.policy import NodePolicy, NodeView


class Guarded(NodePolicy[Any]):
    """What a plugin cannot judge is rejected, never passed unchecked. What it cannot score gets 0."""

    def __init__(self, plugin: NodePolicy[Any], name: str, weight: float, *, audit: bool) -> None:
        self.name, self.weight, self.audit = name, weight, audit or plugin.audit
        self.counts, self.remedy = plugin.counts, plugin.remedy
        self._plugin = plugin
        self._charges_read_nodes = False

    @property
    def scores(self) -> bool:
        return self._plugin.scores

    @property
    def has_usage(self) -> bool:
        return self._plugin.has_usage

    def demand(self, pod: Pod, cluster: Cluster) -> Any:
        try:
            return _hashable(self._plugin.demand(pod, cluster))
        except Exception as error:
            return self._failure(error)

    def scopes(self, cluster: Cluster) -> list[PodScope]:
        try:
            return msgspec.convert(msgspec.to_builtins(list(self._plugin.scopes(cluster))), list[PodScope])
        except Exception:
            return [PodScope()]

    def charge(self, pod: Pod, cluster: Cluster) -> Any:
        noting = _NotingCluster(cluster)
        try:
            return _hashable(self._plugin.charge(pod, cast(Cluster, noting)))
        except Exception:  # That is another pod's failure.
            return None
        finally:
            self._charges_read_nodes |= noting.was_read

    def charges_version(self, cluster: Cluster) -> int:
        """A demand may depend on any node. If a plugin's does, what bound pods use changes with each node."""
        return cluster.version(NODES) if self._charges_read_nodes else 0

    def usage(self, demand: Any, node: NodeView[Any]) -> Mapping[Hashable, int]:
        try:
            return self._checked_usage(demand, node)
        except Exception:  # `filter` rejects the node for the pod whose failure it is.
            return {}

    def filter(self, demand: Any, node: NodeView[Any]) -> Rejection | None:
        try:
            self._checked_usage(demand, node)
            answer: object = self._plugin.filter(demand, node)
            if answer is None or (
                isinstance(answer, Rejection) and isinstance(answer.reason, str) and answer.reason
            ):
                return answer
            raise TypeError(f"filter must return None or a Rejection with a reason, not {answer!r:.40}")
        except Exception as error:
            return self._failure(error)

    def score(self, demand: Any, node: NodeView[Any]) -> float:
        try:
            score = float(self._plugin.score(demand, node))
        except Exception:
            return 0
        return score if math.isfinite(score) else 0

    def _checked_usage(self, demand: Any, node: NodeView[Any]) -> dict[Hashable, int]:
        """A negative amount would let one pod lift the limit for the others."""
        usage = dict(self._plugin.usage(demand, node))
        if not all(isinstance(amount, int) and amount >= 0 for amount in usage.values()):
            raise ValueError(f"usage must give whole amounts of 0 or more, not {usage!r:.60}")
        return usage

    def _failure(self, error: Exception) -> Rejection:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__}: {error!s:.200} ({Path(frame.filename).name}:{frame.lineno})"
        return Rejection(f"the plugin {self.name} failed", cause)


class _NotingCluster:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self.was_read = cluster, False

    def __getattr__(self, name: str) -> Any:
        self.was_read = True
        return getattr(self._cluster, name)


def _hashable(demand: Any) -> Any:
    hash(demand)
    return demand
