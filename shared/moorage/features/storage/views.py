"""What `state`, the console and `doctor` show of local storage."""

from collections.abc import Iterator

from moorage.cluster.state import Cluster
from moorage.cluster.volumes import STORAGE_CLASSES
from moorage.features.storage.records import OPEN_LOCAL_DRIVERS, REPORTS
from moorage.features.storage.settings import LocalStorageSettings
from moorage.framework.engine import Engine
from moorage.framework.views.findings import Finding, Inspection, Level, some
from moorage.framework.views.tables import Concern, Row, Table, fullest_node_first, fullness, gauge


def _storage(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    policy = engine.config.section(LocalStorageSettings).policy()
    for name in list(cluster.nodes):
        for pool in policy.storage(name, cluster).pools if name in cluster.nodes else ():
            taken = gauge(pool.size - pool.free, pool.size, "storage")
            yield {
                "node": name,
                "type": f"{pool.type} {pool.media}".strip(),
                "pool": pool.name,
                "taken": taken,
            }


STORAGE_TABLE = Table(
    "storage",
    "Local storage",
    "No node reports local storage.",
    _storage,
    fullest_node_first,
    concern=Concern("Storage pools that are over 90% taken", lambda row: fullness(row) > 0.9),
)


def check_open_local_crd(found: Inspection) -> Iterator[Finding]:
    classes = found.cluster.all(STORAGE_CLASSES).values()
    local = [each.name for each in classes if each.provisioner in OPEN_LOCAL_DRIVERS]
    if local and REPORTS in found.absent:
        message = f"NodeLocalStorage is not installed, so no node has room for the classes {some(local)}."
        yield Finding(Level.ERROR, message, "Install open-local's CRDs and its agent.")
