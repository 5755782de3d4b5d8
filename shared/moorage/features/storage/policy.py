"""The local storage policy."""

from collections.abc import Hashable, Iterator, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection, Unseen
from moorage.cluster.scopes import PodScope
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import VOLUMES
from moorage.features.storage.demand import (
    VolumeRequest,
    claims_of,
    has_local_class,
    requests_of,
    unselected_requests,
)
from moorage.features.storage.grants import BASELINES
from moorage.features.storage.inventory import Version, shared_version, storage_of
from moorage.features.storage.node_storage import NodeStorage, read_node_storage
from moorage.features.storage.placement import Strategy, place
from moorage.features.storage.records import (
    CLAIMS_IN_FLIGHT,
    OPEN_LOCAL_DRIVERS,
    PENDING_PODS_OF_CLAIM,
    REPORTS,
)
from moorage.features.storage.scores import suitability
from moorage.features.storage.shared_pools import SharedPool, segments, shared_pool
from moorage.features.storage.shortage import show_bytes
from moorage.framework.holds import HOLDS
from moorage.framework.policy import MAX_SCORE, NodeKey, NodePolicy, NodeView

NO_REPORT = Rejection("node has no NodeLocalStorage")
NEEDS_SPDK = Rejection("node does not use SPDK, and a volume does")
HAS_SPDK = Rejection("node uses SPDK, and a volume does not")
UNSEEN_CAPACITY = Unseen("Moorage has not taken in the node's free space yet")


class StorageDemand(NamedTuple):
    requests: tuple[VolumeRequest, ...]
    version: Version | None = None
    """Changes with what the cache cannot trace to a node, and so drops the cached answers."""
    shared: tuple[SharedPool, ...] = ()
    """The pools of its classes that several nodes share. A change to one makes this a new demand."""


@dataclass(frozen=True)
class LocalStorage(NodePolicy[StorageDemand]):
    name: str = "local-storage"
    weight: float = 1
    audit: bool = False
    strategy: Strategy = "binpack"
    capacity_lag: float = 120

    counts = True
    remedy = "Ask for smaller volumes, delete claims that are no longer needed, or add storage."

    def demand(self, pod: Pod, cluster: Cluster) -> StorageDemand | Rejection | None:
        if not pod.claims and not pod.inline_volumes:
            return None
        requests = requests_of(pod, cluster)
        if isinstance(requests, Rejection):
            return requests
        if not requests:
            return None
        shared = (
            shared_pool(name, cluster, self.capacity_lag)
            for name, segment in segments(cluster).items()
            if any(request.may_use("CSI", segment.backing) for request in requests)
        )
        return StorageDemand(requests, shared_version(cluster), tuple(shared))

    def scopes(self, cluster: Cluster) -> Iterator[PodScope]:
        """A pod does not show its claims' classes, so any claim could be of a local one."""
        yield PodScope(inline_drivers=tuple(sorted(OPEN_LOCAL_DRIVERS)))
        if has_local_class(cluster):
            yield PodScope(with_claims=True)

    def charge(self, pod: Pod, cluster: Cluster) -> StorageDemand | None:
        requests = unselected_requests(pod, cluster)
        return StorageDemand(requests) if requests else None

    def shared_charges(self, pod: Pod, cluster: Cluster) -> Iterator[tuple[Set[str], StorageDemand]]:
        shared = segments(cluster) if pod.claims else {}
        requests = unselected_requests(pod, cluster) if shared else ()
        for segment in shared.values() if requests else ():
            if inside := tuple(request for request in requests if request.may_use("CSI", segment.backing)):
                yield segment.nodes, StorageDemand(inside)

    def assumed_pods(self, cluster: Cluster) -> Iterator[tuple[Pod, str]]:
        holds = cluster.all(HOLDS)
        for claim in cluster.find(CLAIMS_IN_FLIGHT):
            pods = cluster.find(PENDING_PODS_OF_CLAIM, (claim.namespace, claim.name))
            # Of pods that share a claim, those that have not passed the filter may yet go elsewhere.
            yield from ((pod, claim.selected_node) for pod in pods if len(pods) == 1 or pod.uid in holds)
        # The scheduler binds a pod up to a second after its volumes, and the hold must not widen meanwhile.
        for hold in holds.values():
            if hold.pod.claims and not cluster.is_settled(hold.pod):
                for claim in claims_of(hold.pod, cluster):
                    volume = cluster.all(VOLUMES).get(claim.volume)
                    if volume and volume.node == claim.selected_node and {volume.node} < hold.nodes:
                        yield hold.pod, volume.node

    def filter(self, demand: StorageDemand, node: NodeView[StorageDemand]) -> Rejection | None:
        storage = self._storage_in_view(demand, node)
        requests, held = storage.to_make(
            demand.requests, [request for each in node.held for request in each.requests]
        )
        if rejection := unsuitable(requests, storage):
            return rejection
        if _lacks_baselines(storage, node.cluster, demand.shared):
            return UNSEEN_CAPACITY
        own, unassigned = storage.split(requests)
        found = place(storage.pools, own, unassigned + held, self.strategy)
        return found if isinstance(found, Rejection) else None

    def score(self, demand: StorageDemand, node: NodeView[StorageDemand]) -> float:
        storage = self._storage_in_view(demand, node)
        requests, _ = storage.to_make(demand.requests)
        if not requests:
            return MAX_SCORE
        if unsuitable(requests, storage):
            return 0
        own, others = storage.split(requests)
        found = place(storage.pools, own, others, self.strategy)
        if isinstance(found, Rejection):
            return 0
        return round(MAX_SCORE * suitability(own, found, storage.pools, self.strategy), 1)

    def node_key(self, demand: StorageDemand, held: Sequence[StorageDemand]) -> NodeKey | None:
        requests = (request for each in (demand, *held) for request in each.requests)
        is_tied_to_a_node = any(request.claim or request.only_on for request in requests)
        return None if is_tied_to_a_node else NodeKey(self._pools_read, demand.version)

    def _pools_read(self, version: Version, node: NodeView[StorageDemand]) -> Hashable:
        storage = storage_of(node.name, node.cluster, self.capacity_lag, version)
        if storage.unassigned or storage.unclaimed or _lacks_baselines(storage, node.cluster):
            return node.name
        spdk = storage.report.spdk if storage.report else None
        return storage.pools, spdk, tuple(storage.routes.items())

    def prepare(self, node: NodeView[StorageDemand]) -> None:
        if node.name in node.cluster.all(REPORTS) or has_local_class(node.cluster):
            storage_of(node.name, node.cluster, self.capacity_lag)

    def is_current(self, demand: StorageDemand, cluster: Cluster) -> bool:
        return demand.version == shared_version(cluster)

    def storage(self, node: str, cluster: Cluster) -> NodeStorage:
        """The node's own pools, and those that it shares."""
        own = storage_of(node, cluster, self.capacity_lag)
        names = sorted(own.shared_pool_names)
        return (
            own.with_shared(shared_pool(name, cluster, self.capacity_lag) for name in names) if names else own
        )

    def _storage_in_view(self, demand: StorageDemand, node: NodeView[StorageDemand]) -> NodeStorage:
        cluster = node.cluster
        storage = storage_of(node.name, cluster, self.capacity_lag, demand.version)
        if storage.has_inline_volumes and node.without:  # A victim's inline volumes go with it.
            storage = read_node_storage(
                cluster.nodes[node.name], node.pods, cluster, cluster.now, self.capacity_lag
            )
        return storage.with_shared(demand.shared) if demand.shared else storage


def unsuitable(requests: Sequence[VolumeRequest], storage: NodeStorage) -> Rejection | None:
    """Why the node could not make these volumes, however empty it were."""
    for request in requests:
        if request.type == "CSI":
            if rejection := _beyond_its_class(request, storage):
                return rejection
        elif request.only_on not in ("", storage.node):
            return Rejection(
                "node does not have the source of a read-only snapshot", f"it is on {request.only_on}"
            )
        elif storage.report is None:
            return NO_REPORT
        elif request.spdk != storage.report.spdk:
            return NEEDS_SPDK if request.spdk else HAS_SPDK
    return None


def _beyond_its_class(request: VolumeRequest, storage: NodeStorage) -> Rejection | None:
    route = storage.routes.get(request.storage_class)
    if route is None:
        return Rejection("node has no CSIStorageCapacity for the storage class", request.storage_class)
    # Once the claim is on its way here, the limit may have shrunk by that very volume.
    if request.size > route.largest and request.claim not in storage.placed:
        needs = f"needs {show_bytes(request.size)} of {request.storage_class}"
        return Rejection(
            "node cannot make a volume that large", f"{needs}, largest is {show_bytes(route.largest)}"
        )
    return None


def _lacks_baselines(storage: NodeStorage, cluster: Cluster, shared: Sequence[SharedPool] = ()) -> bool:
    """A volume that was made before the watcher recorded a pool's size would pass for an old one."""
    source = cluster.source
    if source is None or not source.live:
        return False
    if any(not each.is_recorded and each.pool in storage.pools for each in shared):
        return True
    return not storage.baselines.keys() <= cluster.all(BASELINES).keys()
