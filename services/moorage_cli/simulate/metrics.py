"""Serves a dump's NodeMetrics and PodMetrics for as long as the simulation runs."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from moorage.cluster.kind import Kind
from moorage.cluster.metrics import NODE_SAMPLES, POD_TOTALS
from moorage.cluster.quantity import Resources
from moorage.cluster.reading.metrics import reduce_node_metrics, reduce_pod_metrics
from moorage.cluster.state import Cluster
from moorage.cluster.timestamp import timestamp
from moorage.features.registry import FEATURES
from moorage_cli.sandbox.client import Object
from moorage_cli.sandbox.usage import as_quantities
from moorage_cli.simulate.mirror import Mirror
from moorage_cli.simulate.objects import Name, name_of, of_kind
from moorage_cli.simulate.scenario import Scenario

_WITHOUT: dict[Kind[Any], tuple[str, str]] = {
    NODE_SAMPLES: ("NodeMetrics", "pods were placed by their requests and no ceiling applied"),
    POD_TOTALS: ("PodMetrics", "measured overcommit ratios fell to 1"),
}


class DumpedMetrics:
    """The samples stay current, and their window always begins just after the dump was loaded.

    So they show the dump's running pods and never a new one, which counts by its estimate.
    """

    def __init__(self, samples: Sequence[Object], dump: Mapping[Name, Object], mirror: Mirror) -> None:
        """`dump` has the objects as they were created here."""
        self._loaded_at = int(time.time())
        self._mirror = mirror
        self._of_nodes = {
            name_of(each).name: reduce_node_metrics(msgspec.json.encode(each)).usage
            for each in of_kind(samples, "NodeMetrics")
        }
        self._of_pods = [
            (dump[name], reduce_pod_metrics(msgspec.json.encode(each)).usage)
            for each in of_kind(samples, "PodMetrics")
            if (name := name_of(each)._replace(kind="Pod")) in dump
        ]

    async def samples(self, plural: str) -> list[Object]:
        now = int(time.time()) + 1
        times = {"timestamp": timestamp(now), "window": f"{now - self._loaded_at}s"}
        present = {pod["metadata"]["uid"] for pod in self._mirror.all("Pod")}
        if plural == "pods":
            return [
                {
                    "metadata": {key: pod["metadata"][key] for key in ("name", "namespace")},
                    **times,
                    "containers": [{"usage": as_quantities(usage)}],
                }
                for pod, usage in self._of_pods
                if pod["metadata"]["uid"] in present
            ]
        used = dict(self._of_nodes)
        for pod, usage in self._of_pods:
            if pod["metadata"]["uid"] not in present and (node := pod["spec"].get("nodeName")) in used:
                used[node] = _less(used[node], usage)
        return [
            {"metadata": {"name": name}, **times, "usage": {key: as_quantities(usage)[key] for key in usage}}
            for name, usage in used.items()
        ]


def missing_samples(scenario: Scenario, cluster: Cluster) -> Iterator[str]:
    needed = FEATURES.needed_metrics(cluster, scenario.config)
    for kind, (name, outcome) in _WITHOUT.items():
        if kind in needed and not of_kind(scenario.samples, name):
            yield f"The dump has no {name}, so {outcome}."


def _less(whole: Resources, part: Resources) -> Resources:
    return {name: max(0, amount - part.get(name, 0)) for name, amount in whole.items()}
