"""Every kind of record."""

from typing import Any

from moorage.cluster.devices import DEVICE_CLASSES
from moorage.cluster.grant import Grant
from moorage.cluster.kind import Kind
from moorage.cluster.kinds import NODES, PODS, SOURCE, WORKLOAD_KINDS
from moorage.features.queues.records import QUEUE_KINDS
from moorage.features.rules.records import PLACEMENT_RULES
from moorage.features.spread.records import NODE_GROUPS, PROPAGATION_POLICIES, SPREAD_POLICIES
from moorage.features.storage.kinds import STORAGE_KINDS
from moorage.features.topology.kinds import TOPOLOGY_KINDS
from moorage.framework.holds import HOLDS, WAITS
from moorage.framework.schedulers import SCHEDULER_CALLS

_ALL: tuple[Kind[Any], ...] = (
    NODES,
    PODS,
    *WORKLOAD_KINDS.values(),
    SPREAD_POLICIES,
    NODE_GROUPS,
    PROPAGATION_POLICIES,
    PLACEMENT_RULES,
    DEVICE_CLASSES,
    *QUEUE_KINDS,
    *STORAGE_KINDS,
    *TOPOLOGY_KINDS,
    HOLDS,
    WAITS,
    SCHEDULER_CALLS,
    SOURCE,
)
KINDS = {kind.name: kind for kind in _ALL}
GRANT_KINDS: tuple[Kind[Grant], ...] = tuple(kind for kind in _ALL if issubclass(kind.type, Grant))
