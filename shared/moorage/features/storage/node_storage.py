"""One node's pools with what is taken from them. Filter, score, allocation and the gauges all read this."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from moorage.cluster.node import Node
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import Volume
from moorage.features.storage.accounting import account
from moorage.features.storage.capacity import PoolCapacity, capacity_of
from moorage.features.storage.charges import Charge, charges_on
from moorage.features.storage.demand import VolumeRequest
from moorage.features.storage.grants import Baseline, baseline_key
from moorage.features.storage.pool import Pool, PoolKey
from moorage.features.storage.records import REPORTS, StorageReport
from moorage.features.storage.routing import Route, route_charges, route_requests
from moorage.features.storage.shared_pools import SharedPool
from moorage.features.storage.unclaimed import unclaimed_volumes, unserved

Requests = tuple[VolumeRequest, ...]


@dataclass(frozen=True, slots=True)
class NodeStorage:
    node: str
    report: StorageReport | None
    pools: tuple[Pool, ...]
    """The node's pools, less every charge whose pool is known."""
    unassigned: Requests
    """Claims that are on their way here and have not been given a pool."""
    placed: Mapping[str, Charge]
    """The charges whose pool is known, by claim UID."""
    routes: Mapping[str, Route]
    """The pools of each storage class that has a CSIStorageCapacity for the node."""
    baselines: Mapping[str, Baseline]
    """What should be on record for this node's pools, by key."""
    has_inline_volumes: bool
    unclaimed: tuple[Volume, ...]
    in_doubt: frozenset[PoolKey]
    """Pools that may look fuller than they are, as when the capacity includes a volume still being made."""

    @property
    def shared_pool_names(self) -> set[str]:
        return {route.pools[0] for route in self.routes.values() if route.is_shared}

    def with_shared(self, shared: Iterable[SharedPool]) -> "NodeStorage":
        """A copy that includes those of these shared pools that the node draws on."""
        names = self.shared_pool_names
        mine = [each for each in shared if each.pool.name in names]
        return NodeStorage(
            self.node,
            self.report,
            self.pools + tuple(each.pool for each in mine),
            self.unassigned,
            {**self.placed, **{charge.request.claim: charge for each in mine for charge in each.placed}},
            self.routes,
            self.baselines,
            self.has_inline_volumes,
            self.unclaimed,
            self.in_doubt | {("CSI", each.pool.name) for each in mine if each.in_doubt},
        )

    def to_make(self, requests: Requests, held: Sequence[VolumeRequest] = ()) -> tuple[Requests, Requests]:
        """The pod's requests and the held ones that need a new volume, each with its possible pools."""
        others = self._besides(requests, held) if held else ()
        if self.unclaimed:
            volumes = list(self.unclaimed)
            others = unserved(others, volumes)  # Those pods came first.
            requests = unserved(requests, volumes)
        if not self.routes:
            return requests, others
        return route_requests(requests, self.routes), route_requests(others, self.routes)

    def _besides(self, requests: Requests, held: Iterable[VolumeRequest]) -> Requests:
        """The held requests that are not counted yet. A claim that several pods share is one volume."""
        counted = {*self.placed, *(request.claim for request in (*requests, *self.unassigned))}
        found = []
        for request in held:
            if request.size and not (request.claim and request.claim in counted):
                counted.add(request.claim)
                found.append(request)
        return tuple(found)

    def split(self, requests: Requests) -> tuple[Requests, Requests]:
        """The pod's requests that have yet to be checked, and other pods' requests that have no pool yet."""
        own = []
        for request in requests:
            charge = self.placed.get(request.claim)
            if charge is None and request.size:
                own.append(request)
            elif charge and request.pool and not (charge.volume or charge.allocated):
                own.append(request._replace(size=0))  # It is counted already, and must not overfill its pool.
        if not self.unassigned:
            return tuple(own), ()
        claims = {request.claim for request in requests}
        return tuple(own), tuple(request for request in self.unassigned if request.claim not in claims)


def read_node_storage(
    node: Node, pods: Collection[Pod], cluster: Cluster, now: float, lag: float
) -> NodeStorage:
    """The node's own pools. `NodeStorage.with_shared` adds those that it shares with other nodes."""
    report, capacity = cluster.all(REPORTS).get(node.name), capacity_of(node, cluster)
    published: dict[PoolKey, PoolCapacity] = {
        ("CSI", name): each for name, each in sorted(capacity.pools.items())
    }
    sized: dict[PoolKey, Pool] = {}
    for each in report.pools if report else ():
        if report and report.spdk and each.type == "LVM":
            published[each.type, each.name] = PoolCapacity(each.size)
        else:
            sized[each.type, each.name] = Pool(each.type, each.name, each.size, each.size, each.media)
    aliases = {node.name, *capacity.aliases}
    charges = charges_on(node.name, aliases, pods, cluster) if sized or published else []
    if capacity.routes:
        charges = list(route_charges(charges, capacity.routes))
    found = account(node.name, sized, published, charges, cluster, now, lag)
    baselines = {
        baseline_key(node.name, *key): replace(each, is_default=key[1] in capacity.default_pools)
        for key, each in found.baselines.items()
    }
    return NodeStorage(
        node.name,
        report,
        found.pools,
        found.unassigned,
        found.placed,
        capacity.routes,
        baselines,
        any(charge.of_pod for charge in charges),
        unclaimed_volumes(aliases, cluster),
        found.in_doubt,
    )
