"""The parts of this feature."""

from moorage.cluster.state import Cluster
from moorage.cluster.volume_reach import NODES_OF_CLASS, NODES_WITH_CAPACITY
from moorage.features.storage.baseline_recorder import record_baselines
from moorage.features.storage.freeing import Freeing
from moorage.features.storage.grants import ALLOCATIONS, BASELINES
from moorage.features.storage.provisioning import Provisioning
from moorage.features.storage.reading.resources import STORAGE_RESOURCES
from moorage.features.storage.recording import Recording
from moorage.features.storage.records import CAPACITIES, REPORTS
from moorage.features.storage.segments import nodes_of_class, nodes_with_capacity
from moorage.features.storage.settings import LocalStorageSettings
from moorage.features.storage.verbs import volume_routes
from moorage.features.storage.views import STORAGE_TABLE, check_open_local_crd
from moorage.framework.feature import Feature
from moorage.framework.views.findings import Check
from moorage.kube.permission import Permission


def _has_local_storage(cluster: Cluster) -> bool:
    return bool(cluster.all(REPORTS) or cluster.all(CAPACITIES))


NODES_OF_CLASS.append(nodes_of_class)
NODES_WITH_CAPACITY.append(nodes_with_capacity)

FEATURE = Feature(
    resources=STORAGE_RESOURCES,
    grants=[ALLOCATIONS, BASELINES],
    settings={"local_storage": LocalStorageSettings},
    routes={"filter": volume_routes},
    recorders=[record_baselines],
    hold_keepers=[lambda: Provisioning().keeps],
    reconcilers=[Recording, Freeing],
    permissions=[Permission("patch", "persistentvolumeclaims", is_needed=_has_local_storage)],
    tables=[STORAGE_TABLE],
    checks=[Check("crds", check_open_local_crd)],
)
