"""The state as tables, for `moorage state` and the console. Rows come most notable first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from moorage.cluster.kinds import GATED_PODS, PODS_ON_NODE, UNSCHEDULABLE_PODS, UNTRIED_PODS
from moorage.cluster.pod import Pod
from moorage.cluster.quantity import add
from moorage.cluster.state import Cluster
from moorage.cluster.timestamp import unix_time
from moorage.framework.engine import Engine
from moorage.framework.holds import PINS, WAITS, open_holds
from moorage.framework.views.explain import what_is_held
from moorage.framework.views.gates import explain_gates
from moorage.framework.views.neglect import neglect, serving_schedulers

Row = dict[str, Any]
"""A cell is text, a number, or a gauge."""
Rows = Callable[[Engine, Cluster, float], Iterator[Row | None]]
"""The cluster may change between one item and the next. None is no row, only a chance for other tasks."""
LINKS = "links"
"""The key of what is no cell, but is for the console: a row's `policy` by its address, and some `pods`."""
MAX_LINKS = 5


def gauge(used: float, of: float, resource: str = "") -> dict[str, Any]:
    """CPU is in millicores, and anything else in whole units."""
    return {"used": used, "of": of, "resource": resource}


def fullness(row: Row) -> float:
    gauges = (cell for cell in row.values() if isinstance(cell, dict) and "used" in cell)
    return max((each["used"] / (each["of"] or 1) for each in gauges), default=0)


def fullest_node_first(row: Row) -> tuple[float, str]:
    return -fullness(row), row["node"]


class Concern(NamedTuple):
    """The rows of a table that the console's overview counts as needing attention."""

    title: str
    applies: Callable[[Row], object]


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    when_empty: str
    """The console's words for a table with no rows."""
    rows: Rows
    order: Callable[[Row], Any]
    together: str = ""
    """Rows that agree in this column stay in their order, at the place of the most notable of them."""
    concern: Concern | None = None

    def sort(self, rows: list[Row]) -> None:
        if not self.together:
            rows.sort(key=self.order)
            return
        places = {row[self.together]: self.order(row) for row in sorted(rows, key=self.order, reverse=True)}
        rows.sort(key=lambda row: (places[row[self.together]], row[self.together]))


def _waiting(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    waits = dict(cluster.all(WAITS))
    pods = {uid: wait.pod for uid, wait in waits.items() if not cluster.is_settled(wait.pod)}
    for uid, pod in (pods | {pod.uid: pod for pod in cluster.find(UNSCHEDULABLE_PODS)}).items():
        wait = waits.get(uid)
        reason = pod.unschedulable.partition(" ")[2] or (wait.reason if wait else "")
        yield {"pod": pod.key, "obstacle": wait.obstacle if wait else "", "reason": reason}
    serving = serving_schedulers(cluster)
    for pod in list(cluster.find(UNTRIED_PODS)):
        if pod.uid not in waits and (why := neglect(pod, serving, cluster)):
            yield {"pod": pod.key, "obstacle": "", "reason": why.reason}
    for pod, reason in _gated_pods(engine, cluster, now):
        yield {"pod": pod.key, "obstacle": "gated" if pod.gated else "", "reason": reason}


def _gated(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    for pod, reason in _gated_pods(engine, cluster, now):
        seconds = int(now - (unix_time(pod.created) or now))
        yield {"pod": pod.key, "gates": ", ".join(pod.gates), "seconds": seconds, "reason": reason}


def _gated_pods(engine: Engine, cluster: Cluster, now: float) -> Iterator[tuple[Pod, str]]:
    reasons: dict[object, str] = {}
    for pod in list(cluster.find(GATED_PODS)):
        shape = (pod.namespace, pod.owner or pod.uid, pod.gates, pod.claims, tuple(pod.labels.items()))
        if shape not in reasons:
            reasons[shape] = explain_gates(pod, engine, cluster, now).summary
        yield pod, reasons[shape]


def _nodes(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    for name, node in list(cluster.nodes.items()):
        pods = cluster.find(PODS_ON_NODE, name)
        used = add(*(pod.requests for pod in pods), {"pods": len(pods)})
        gauges = {
            each: gauge(used.get(each, 0), node.allocatable.get(each, 0), each)
            for each in ("pods", "cpu", "memory")
        }
        yield {"node": name, **gauges}


def _holds(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    for hold in (*open_holds(cluster), *cluster.all(PINS).values()):
        yield {"pod": hold.pod.key, "seconds": round(now - hold.at, 1), "holds": what_is_held(hold)}


WAITING = Table(
    "waiting", "Waiting pods", "No pod is waiting.", _waiting, lambda row: (not row["obstacle"], row["pod"])
)
GATED = Table("gated", "Gated pods", "No pod has a scheduling gate.", _gated, lambda row: -row["seconds"])
HELD = Table("holds", "Holds", "No hold is open.", _holds, lambda row: -row["seconds"])
NODE_USE = Table("nodes", "Nodes", "There are no nodes.", _nodes, fullest_node_first)
