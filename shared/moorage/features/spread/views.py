"""What `state`, the console and `doctor` show of weighted spread."""

from collections.abc import Iterator
from itertools import chain

from moorage.cluster.record import object_key
from moorage.cluster.state import Cluster
from moorage.features.spread.cohort import Cohort
from moorage.features.spread.lookup import plans
from moorage.features.spread.plan import Plan
from moorage.features.spread.records import SpreadPolicy
from moorage.features.spread.survey import WorkloadSpread, governed_cohorts, grouping, survey
from moorage.framework.catalog import address_of
from moorage.framework.engine import Engine
from moorage.framework.pinned import pinned_group
from moorage.framework.views.findings import Finding, Inspection, Level, some
from moorage.framework.views.tables import LINKS, MAX_LINKS, Concern, Row, Table, gauge


def _groups(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    exempt = engine.config.exempt_namespaces
    has_invalid = any(plan.error for plan in _plans(cluster))
    for audit in (False, True):
        for each in survey(cluster, exempt, audit=audit):
            yield from _rows_of(each)
        for found in governed_cohorts(cluster, exempt, audit=audit) if has_invalid else ():
            if found.plan.error:
                pods = [pod for pod in found.cohort.pods(cluster) if pod.active]
                waiting = [pod.key for pod in pods if not pod.node]
                bound = gauge(len(pods) - len(waiting), found.cohort.replicas or len(pods))
                yield _row(found.plan, found.cohort, "(invalid policy)", bound, waiting, found.plan.error)


def _rows_of(spread: WorkloadSpread) -> Iterator[Row]:
    """A waiting pod is shown in the group that it is pinned to, or else in one that lacks pods."""
    waiting: dict[str, list[str]] = {name: [] for name in spread.wanted}
    unplaced: list[str] = []
    for pod in sorted((pod for pod in spread.pods if not pod.node), key=lambda pod: not pinned_group(pod)):
        short = (
            name
            for name, wanted in spread.wanted.items()
            if spread.actual[name] + len(waiting[name]) < wanted
        )
        waiting.get(pinned_group(pod) or next(short, ""), unplaced).append(pod.key)
    for name, wanted in spread.wanted.items():
        pods = gauge(spread.actual[name], wanted)
        yield _row(spread.plan, spread.cohort, name, pods, waiting[name], spread.unusable.get(name, ""))
    if spread.actual[None] or unplaced:
        yield _row(spread.plan, spread.cohort, "(none)", gauge(spread.actual[None], 0), unplaced)


def _row(plan: Plan, cohort: Cohort, group: str, pods: Row, waiting: list[str], note: str = "") -> Row:
    return {
        "policy": plan.title + " (audit)" * plan.audit,
        "workload": f"{cohort.namespace}/{cohort.name or 'bare pods'}",
        "group": group,
        "pods": pods,
        "waiting": len(waiting),
        "note": note,
        LINKS: {"policy": address_of(plan.policy), "pods": sorted(waiting)[:MAX_LINKS]},
    }


def _distance(row: Row) -> int:
    """How many pods are not as they should be. Under an invalid policy, none is."""
    used, wanted = row["pods"]["used"], row["pods"]["of"]
    return int(max(wanted, 1) if row["group"] == "(invalid policy)" else abs(used - wanted) + row["waiting"])


GROUPS_TABLE = Table(
    "groups",
    "Groups (actual / wanted)",
    "No workload is spread.",
    _groups,
    lambda row: -_distance(row),
    "workload",
    Concern(
        "Groups with more or fewer pods than wanted",
        lambda row: _distance(row) and "(audit)" not in row["policy"],
    ),
)


def check_idle_policies(found: Inspection) -> Iterator[Finding]:
    cluster, exempt_namespaces = found.cluster, found.config.exempt_namespaces
    exempt, empty = [], []
    for plan in _plans(cluster):
        peopled = grouping(plan, cluster).members
        # A PropagationPolicy can select workloads of other namespaces.
        if isinstance(plan.policy, SpreadPolicy) and plan.policy.namespace in exempt_namespaces:
            exempt.append(_title(plan))
        elif names := [each.name for each in plan.shares if each.weight and each.name not in peopled]:
            empty.append(f"{_title(plan)} ({some(names)})")
    if exempt:
        fix = "Move the workload, or take its namespace out of exemptNamespaces."
        yield Finding(Level.WARNING, f"In an exempt namespace, and so without effect: {some(exempt)}.", fix)
    if empty:
        fix = "Correct their node selectors, or add nodes."
        yield Finding(Level.WARNING, f"Groups have no nodes in {some(empty)}.", fix)


def _plans(cluster: Cluster) -> list[Plan]:
    return list(dict.fromkeys(chain.from_iterable(plans(cluster).values())))


def _title(plan: Plan) -> str:
    return f"{type(plan.policy).__name__} {object_key(plan.policy.namespace, plan.policy.name)}"
