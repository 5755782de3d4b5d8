"""What Moorage itself records about local storage."""

from msgspec import field

from moorage.cluster.grant import Grant
from moorage.cluster.kind import Index, Kind
from moorage.cluster.record import Record
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import CLAIMS, VOLUMES
from moorage.features.storage.records import PoolType

NO_NODE = ""
"""Stands for the node of a pool that several nodes share."""


class Allocation(Grant, frozen=True):
    """The pool that open-local's driver was told to use. Keyed by the claim's UID."""

    claim: str
    uid: str
    node: str
    type: PoolType
    pool: str
    size: int

    def is_over(self, cluster: Cluster, now: float) -> bool:
        claim = cluster.all(CLAIMS).get(self.claim)
        if claim is None or claim.uid != self.uid or claim.selected_node != self.node:
            return True
        return claim.phase != "Pending" and claim.volume in cluster.all(VOLUMES)


class TrackedVolume(Record, frozen=True):
    """A volume in a pool whose free space is published late."""

    size: int
    since: float = 0
    """When the volume came, grew or went. 0 once the published capacity is known to reflect it."""
    figure: int = -1
    """The free space that was published at that moment."""
    gone: bool = False
    retained: bool = False


class Baseline(Grant, frozen=True):
    """The size of a pool of which only the free space is published, as worked out from its history."""

    node: str
    size: int
    volumes: dict[str, TrackedVolume] = field(default_factory=dict)
    grew_at: float = 0
    is_default: bool = False
    """Classes that name no pool draw on it too."""
    shrank_at: float = 0
    in_doubt: tuple[str, ...] | None = None
    """The UIDs of claims with no volume yet whose space may be missing from `size`. None: any may be."""

    def is_over(self, cluster: Cluster, now: float) -> bool:
        return self.node != NO_NODE and self.node not in cluster.nodes


def baseline_key(node: str, pool_type: PoolType, pool: str) -> str:
    return f"{node}/{pool_type}/{pool}"


ALLOCATIONS = Kind("allocations", Allocation)
BASELINES = Kind("baselines", Baseline)


ALLOCATIONS_ON_NODE = Index(ALLOCATIONS, lambda allocation: allocation.node, by_node=True)
BASELINES_ON_NODE = Index(BASELINES, lambda baseline: baseline.node, by_node=True)
