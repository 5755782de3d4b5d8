"""The state as tables, for `moorage state` and the console. Rows come most notable first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from moorage.cluster.kinds import PODS_ON_NODE, UNSCHEDULABLE_PODS
from moorage.cluster.quantity import add
from moorage.cluster.state import Cluster
from moorage.features.queues.held_jobs import held_jobs
from moorage.features.queues.limits import rules
from moorage.features.queues.usage import Books, usage_by_subject
from moorage.features.spread.survey import survey
from moorage.features.topology.numa.ledger import ledger_of
from moorage.framework.engine import Engine
from moorage.framework.holds import WAITS, open_holds
from moorage.framework.policy import NodeView
from moorage.framework.room import Room
from moorage.framework.views.explain import what_is_held

Row = dict[str, Any]
"""A cell is text, a number, or a gauge."""


def gauge(used: int, of: int, resource: str = "") -> dict[str, Any]:
    """CPU is in millicores, and anything else in whole units."""
    return {"used": used, "of": of, "resource": resource}


def fullness(row: Row) -> float:
    return max(
        (cell["used"] / max(cell["of"], 1) for cell in row.values() if isinstance(cell, dict)), default=0
    )


@dataclass(frozen=True)
class Table:
    rows: Callable[[Engine, Cluster, float], Iterator[Row]]
    """The cluster may change between one row and the next."""
    order: Callable[[Row], Any]
    together: str = ""
    """Rows that agree in this column stay in their order, at the place of the most notable of them."""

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
        reason = pod.unschedulable.partition(" ")[2].partition(". ")[0] or (wait.reason if wait else "")
        yield {"pod": pod.key, "obstacle": wait.obstacle if wait else "", "reason": reason}
    for group, why in held_jobs(cluster, engine):
        if why:
            yield {"pod": group.key, "obstacle": "job held", "reason": str(why)}


def _nodes(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    for name, node in list(cluster.nodes.items()):
        pods = cluster.find(PODS_ON_NODE, name)
        used = add(*(pod.requests for pod in pods), {"pods": len(pods)})
        gauges = {
            each: gauge(used.get(each, 0), node.allocatable.get(each, 0), each)
            for each in ("pods", "cpu", "memory")
        }
        yield {"node": name, **gauges}


def _groups(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    for audit in (False, True):
        for each in survey(cluster, engine.config.exempt_namespaces, audit=audit):
            cohort = each.cohort
            about = {
                "policy": each.plan.title + " (audit)" * audit,
                "workload": f"{cohort.namespace}/{cohort.name or 'bare pods'}",
            }
            for name, wanted in each.wanted.items():
                yield about | {"group": name, "pods": gauge(each.actual[name], wanted)}
            if outside := each.actual[None]:
                yield about | {"group": "(none)", "pods": gauge(outside, 0)}


def _storage(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    policy = engine.config.local_storage.policy()
    for name in list(cluster.nodes):
        for pool in policy.storage(name, cluster).pools if name in cluster.nodes else ():
            taken = gauge(pool.size - pool.free, pool.size, "storage")
            yield {
                "node": name,
                "type": f"{pool.type} {pool.media}".strip(),
                "pool": pool.name,
                "taken": taken,
            }


def _numa(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    for node in list(cluster.nodes.values()):
        if ledger := NodeView(node, cluster, Room()).derived(ledger_of):
            for zone, free in zip(ledger.report.zones, ledger.likely.free, strict=False):
                for resource, left in zip(ledger.machine.resources, free, strict=True):
                    size = zone.allocatable.get(resource, 0)
                    about = {
                        "node": node.name,
                        "policy": ledger.report.policy,
                        "zone": zone.id,
                        "resource": resource,
                    }
                    yield about | {
                        "pinned": gauge(size - left, size, resource),
                        "unreported": ledger.unreported_pods,
                    }


def _queues(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    totals = Books().totals(cluster)
    for rule in rules(cluster):
        for subject, usage in usage_by_subject(rule, totals).items():
            limit = rule.limit
            about = {
                "policy": rule.policy.name,
                "entry": f"limits[{rule.index}]",
                "per": limit.label or limit.per,
                "subject": subject,
            }
            if limit.max_running_jobs is not None:
                yield about | {"of": "running jobs", "usage": gauge(usage.jobs, limit.max_running_jobs)}
            for name, most in limit.resources.items():
                yield about | {"of": name, "usage": gauge(usage.resources.get(name, 0), most, name)}


def _holds(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    for hold in open_holds(cluster):
        yield {"pod": hold.pod.key, "seconds": round(now - hold.at, 1), "holds": what_is_held(hold)}


TABLES = {
    "waiting": Table(_waiting, lambda row: (not row["obstacle"], row["pod"])),
    "groups": Table(_groups, lambda row: -abs(row["pods"]["used"] - row["pods"]["of"]), "workload"),
    "queues": Table(_queues, lambda row: -fullness(row)),
    "storage": Table(_storage, lambda row: (-fullness(row), row["node"])),
    "numa": Table(_numa, lambda row: (-fullness(row), row["node"])),
    "holds": Table(_holds, lambda row: -row["seconds"]),
    "nodes": Table(_nodes, lambda row: (-fullness(row), row["node"])),
}
