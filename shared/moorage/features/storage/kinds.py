"""Local storage: the kinds of record."""

from typing import Any

from moorage.cluster.kind import Kind
from moorage.features.storage import grants
from moorage.features.storage import records as watched

STORAGE_KINDS: tuple[Kind[Any], ...] = (
    watched.STORAGE_CLASSES,
    watched.CSI_DRIVERS,
    watched.CLAIMS,
    watched.VOLUMES,
    watched.CAPACITIES,
    watched.SNAPSHOTS,
    watched.SNAPSHOT_CLASSES,
    watched.REPORTS,
    watched.LVM_NODES,
    grants.ALLOCATIONS,
    grants.BASELINES,
)
