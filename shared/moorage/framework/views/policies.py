"""The tables of policy objects, and of what the audited ones would do."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from moorage.cluster.state import Cluster
from moorage.framework.catalog import Catalog
from moorage.framework.engine import Engine
from moorage.framework.impact import audit_impacts
from moorage.framework.views.tables import LINKS, Concern, Row, Table


def _policies(catalog: Catalog, engine: Engine, cluster: Cluster, now: float) -> Iterator[Row | None]:
    selected, waiting = Counter[str](), Counter[str]()
    for policies, pods in catalog.selections(cluster, engine.config):
        for each in policies:
            selected[each.address] += len(pods)
            waiting[each.address] += sum(pod.pending for pod in pods)
        yield None
    for address, each in catalog.all(cluster).items():
        state, message = each.state
        yield {
            "policy": each.title,
            "mode": each.mode,
            "enforceAt": each.enforce_at,
            "state": state,
            "pods": selected[address] if each.enforce_at else "",
            "waiting": waiting[address] if each.enforce_at else "",
            "message": message if each.is_amiss else message.partition("; ")[2],
            LINKS: {"policy": address, "isAmiss": each.is_amiss},
        }


def _audit(catalog: Catalog, engine: Engine, cluster: Cluster, now: float) -> Iterator[Row | None]:
    for each in audit_impacts(catalog, cluster, engine.config):
        if each is None:
            yield None
        else:
            counts = {"pods": each.pods, "move": each.move, "strand": each.strand}
            about = {"policy": each.policy.title, "workload": str(each.workload), **counts}
            yield about | {"reason": each.reason, LINKS: {"policy": each.policy.address}}


def policy_tables(catalog: Catalog) -> tuple[Table, Table]:
    return (
        Table(
            "policies",
            "Policies",
            "There is no policy.",
            partial(_policies, catalog),
            lambda row: (not row[LINKS]["isAmiss"], -(row["waiting"] or 0), row["policy"]),
        ),
        Table(
            "audit",
            "What enforcing would do",
            "No audited policy would move or strand a pod.",
            partial(_audit, catalog),
            lambda row: (-row["strand"], -row["move"], row["policy"], row["workload"]),
            concern=Concern("Workloads that an audited policy would strand", lambda row: row["strand"]),
        ),
    )
