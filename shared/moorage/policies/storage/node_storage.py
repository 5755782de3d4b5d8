"""One node's pools with what is taken from them. Filter, score, allocation and the gauges all read this."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from moorage.model.cluster import Cluster
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.model.storage.grants import BASELINES, Baseline, baseline_key
from moorage.model.storage.objects import Volume
from moorage.model.storage.report import StorageReport
from moorage.model.storage.watched import REPORTS
from moorage.policies.storage.baseline import advance
from moorage.policies.storage.capacity import PoolCapacity, figures_of
from moorage.policies.storage.charges import Charge, charges_on
from moorage.policies.storage.deduction import PoolKey, deduct
from moorage.policies.storage.demand import VolumeRequest
from moorage.policies.storage.placement import Pool
from moorage.policies.storage.topolvm import default_backings
from moorage.policies.storage.unclaimed import unclaimed_volumes, unserved


@dataclass(frozen=True, slots=True)
class NodeStorage:
    node: str
    report: StorageReport | None
    pools: tuple[Pool, ...]
    """Less every charge whose pool is known."""
    unassigned: tuple[VolumeRequest, ...]
    """Claims that are on their way here and have not been given a pool."""
    placed: Mapping[str, Charge]
    """The charges whose pool is known, by claim UID."""
    largest: Mapping[str, int]
    """By storage class with a published figure: the largest volume that it can make."""
    baselines: Mapping[str, Baseline]
    """What should be on record for this node, by key."""
    has_inline_volumes: bool
    unclaimed: tuple[Volume, ...]
    same_as: Mapping[str, str]
    """Backings that are another's on this node."""
    in_doubt: frozenset[PoolKey]
    """Pools whose size comes from a figure that may include a volume which is still being made."""

    def to_make(
        self, requests: tuple[VolumeRequest, ...], held: Sequence[VolumeRequest] = ()
    ) -> tuple[tuple[VolumeRequest, ...], tuple[VolumeRequest, ...]]:
        """Of a pod's requests and of those held here, the ones that need a new volume on this node."""
        others = self._besides(requests, held) if held else ()
        if self.same_as:
            requests = tuple(_renamed(request, self.same_as) for request in requests)
            others = tuple(_renamed(request, self.same_as) for request in others)
        if not self.unclaimed:
            return requests, others
        volumes = list(self.unclaimed)
        others = unserved(others, volumes)  # Those pods came first.
        return unserved(requests, volumes), others

    def _besides(
        self, requests: Sequence[VolumeRequest], held: Iterable[VolumeRequest]
    ) -> tuple[VolumeRequest, ...]:
        """The held requests that add to a pod's own and to the storage. A shared claim is one volume."""
        counted = {*self.placed, *(request.claim for request in (*requests, *self.unassigned))}
        found = []
        for request in held:
            if request.size and not (request.claim and request.claim in counted):
                counted.add(request.claim)
                found.append(request)
        return tuple(found)

    def split(
        self, requests: Sequence[VolumeRequest]
    ) -> tuple[tuple[VolumeRequest, ...], tuple[VolumeRequest, ...]]:
        """Those of a pod's requests that have yet to be checked, and the others' unassigned ones."""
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
    report = cluster.all(REPORTS).get(node.name)
    same_as = default_backings(node, cluster)
    by_backing, largest = figures_of(node, cluster, same_as)
    figures: dict[PoolKey, PoolCapacity] = {
        ("CSI", name): figure for name, figure in sorted(by_backing.items())
    }
    pools: dict[PoolKey, Pool] = {}
    for each in report.pools if report else ():
        if report and report.spdk and each.type == "LVM":
            figures[each.type, each.name] = PoolCapacity(each.size, alias=node.name)
        else:
            pools[each.type, each.name] = Pool(each.type, each.name, each.size, each.size, each.media)
    aliases = {node.name, *(figure.alias for figure in figures.values() if figure.alias)}
    charges = charges_on(node.name, aliases, pods, cluster) if pools or figures else []
    if same_as:
        charges = [charge._replace(request=_renamed(charge.request, same_as)) for charge in charges]
    baselines, in_doubt = {}, set()
    for key, figure in figures.items():
        name = baseline_key(node.name, *key)
        inside = [charge for charge in charges if (charge.request.type, charge.request.pool) == key]
        baseline = advance(cluster.all(BASELINES).get(name), node.name, figure, inside, now, lag)
        pools[key] = Pool(*key, baseline.size, baseline.size)
        if baseline.in_doubt:
            in_doubt.add(key)
        if figure.alias:
            baselines[name] = replace(baseline, is_default=key[1] in same_as.values())
    placed, unassigned = deduct(charges, pools)
    for key, figure in figures.items():
        pools[key] = pools[key]._replace(free=min(pools[key].free, figure.free))
    inline = any(charge.of_pod for charge in charges)
    unclaimed = unclaimed_volumes(aliases, cluster)
    return NodeStorage(
        node.name,
        report,
        tuple(pools.values()),
        unassigned,
        placed,
        largest,
        baselines,
        inline,
        unclaimed,
        same_as,
        frozenset(in_doubt),
    )


def _renamed(request: VolumeRequest, same_as: Mapping[str, str]) -> VolumeRequest:
    return request._replace(pool=same_as.get(request.pool, request.pool))
