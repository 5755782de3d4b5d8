"""What `state`, the console and `doctor` show of weighted spread."""

from collections.abc import Iterator
from itertools import chain

from moorage.cluster.record import object_key
from moorage.cluster.state import Cluster
from moorage.features.spread.lookup import plans
from moorage.features.spread.plan import Plan
from moorage.features.spread.records import SpreadPolicy
from moorage.features.spread.survey import grouping, survey
from moorage.framework.engine import Engine
from moorage.framework.views.findings import Finding, Inspection, Level, some
from moorage.framework.views.tables import Row, Table, gauge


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


GROUPS_TABLE = Table(
    "groups",
    "Groups (actual / wanted)",
    "No workload is spread.",
    _groups,
    lambda row: -abs(row["pods"]["used"] - row["pods"]["of"]),
    "workload",
)


def invalid_plans(cluster: Cluster) -> dict[str, str]:
    return {_title(plan): plan.error for plan in _plans(cluster) if plan.error}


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
