"""Lets pods share a node's GPU memory, and never hands out more than it has."""

from dataclasses import dataclass

from moorage import MAX_SCORE, Cluster, NodePolicy, NodeView, Pod, PodScope, Rejection, amount


@dataclass(frozen=True)
class GpuMemory(NodePolicy[int]):
    key: str = "example.com/gpu-memory"
    """An annotation on pods and a label on nodes, each a quantity such as 8Gi."""

    counts = True
    remedy = "Ask for less GPU memory, or add a node that has some."

    def demand(self, pod: Pod, cluster: Cluster) -> int | None:
        return max(0, amount("memory", pod.annotations.get(self.key, 0))) or None

    def scopes(self, cluster: Cluster) -> list[PodScope]:
        return [PodScope(annotated=(self.key,))]

    def filter(self, demand: int, node: NodeView[int]) -> Rejection | None:
        free = self._free(node)
        if demand > free:
            detail = f"needs {demand >> 20}Mi, free is {free >> 20}Mi"
            return Rejection("node has too little free GPU memory", detail, short_by=demand - free)
        return None

    def score(self, demand: int, node: NodeView[int]) -> float:
        """Fill busy nodes first, so that whole GPUs stay free."""
        return MAX_SCORE * demand / max(demand, self._free(node))

    def _free(self, node: NodeView[int]) -> int:
        return amount("memory", node.labels.get(self.key, 0)) - sum(node.charges)
