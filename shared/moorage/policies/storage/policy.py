"""The local storage policy."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from moorage.model.cluster import Cluster
from moorage.model.kinds import HOLDS, PENDING_PODS_OF_CLAIM, PODS_ON_NODE
from moorage.model.pod import Pod
from moorage.model.policy import MAX_SCORE, NodePolicy, NodeView, Rejection, Unseen
from moorage.model.storage.grants import BASELINES
from moorage.model.storage.objects import OPEN_LOCAL_DRIVERS
from moorage.model.storage.watched import CLAIMS_IN_FLIGHT, VOLUMES
from moorage.model.summary import PodScope
from moorage.policies.storage.demand import Want, claims_of, has_local_class, unselected_wants, wants_of
from moorage.policies.storage.inventory import Version, shared_version, stock_of
from moorage.policies.storage.placement import Strategy, place
from moorage.policies.storage.scores import suitability
from moorage.policies.storage.shortage import show_bytes
from moorage.policies.storage.stock import Stock, take_stock

NO_REPORT = Rejection("node has no NodeLocalStorage")
NEEDS_SPDK = Rejection("node does not use SPDK, and a volume does")
HAS_SPDK = Rejection("node uses SPDK, and a volume does not")
UNSEEN_FIGURE = Unseen("Moorage has not taken in the node's free space yet")


class Demand(NamedTuple):
    wants: tuple[Want, ...]
    version: Version | None = None
    """Of what the engine cannot trace to a node, so that a change to it drops the cached answers."""


@dataclass(frozen=True)
class LocalStorage(NodePolicy[Demand]):
    name: str = "local-storage"
    weight: float = 1
    audit: bool = False
    strategy: Strategy = "binpack"
    capacity_lag: float = 120

    counts = True
    remedy = "Ask for smaller volumes, delete claims that are no longer needed, or add storage."

    def demand(self, pod: Pod, cluster: Cluster) -> Demand | Rejection | None:
        if not pod.claims and not pod.inline_volumes:
            return None
        wants = wants_of(pod, cluster)
        if isinstance(wants, Rejection):
            return wants
        if not wants:
            return None
        return Demand(wants, shared_version(cluster))

    def scopes(self, cluster: Cluster) -> Iterator[PodScope]:
        """A pod does not show its claims' classes, so any claim could be of a local one."""
        yield PodScope(inline_drivers=tuple(sorted(OPEN_LOCAL_DRIVERS)))
        if has_local_class(cluster):
            yield PodScope(with_claims=True)

    def charge(self, pod: Pod, cluster: Cluster) -> Demand | None:
        wants = unselected_wants(pod, cluster)
        return Demand(wants) if wants else None

    def landings(self, cluster: Cluster) -> Iterator[tuple[Pod, str]]:
        holds = cluster.all(HOLDS)
        for claim in cluster.find(CLAIMS_IN_FLIGHT):
            pods = cluster.find(PENDING_PODS_OF_CLAIM, (claim.namespace, claim.name))
            # Of pods that share a claim, those that have not passed the filter may yet go elsewhere.
            yield from ((pod, claim.selected_node) for pod in pods if len(pods) == 1 or pod.uid in holds)
        # The scheduler binds a pod up to a second after its volumes, and the hold must not widen meanwhile.
        for hold in holds.values():
            if hold.pod.claims and not cluster.is_settled(hold):
                for claim in claims_of(hold.pod, cluster):
                    volume = cluster.all(VOLUMES).get(claim.volume)
                    if volume and volume.node == claim.selected_node and {volume.node} < hold.nodes:
                        yield hold.pod, volume.node

    def filter(self, demand: Demand, node: NodeView[Demand]) -> Rejection | None:
        stock = self._stock_in_view(demand, node)
        wants, held = stock.to_make(demand.wants, [want for each in node.held for want in each.wants])
        if rejection := unsuitable(wants, stock):
            return rejection
        if stock.baselines and _lacks_baselines(stock, node.cluster):
            return UNSEEN_FIGURE
        own, loose = stock.split(wants)
        found = place(stock.pools, own, loose + held, self.strategy)
        return found if isinstance(found, Rejection) else None

    def score(self, demand: Demand, node: NodeView[Demand]) -> float:
        stock = self._stock_in_view(demand, node)
        wants, _ = stock.to_make(demand.wants)
        if not wants:
            return MAX_SCORE
        if unsuitable(wants, stock):
            return 0
        own, others = stock.split(wants)
        found = place(stock.pools, own, others, self.strategy)
        if isinstance(found, Rejection):
            return 0
        return round(MAX_SCORE * suitability(own, found, stock.pools, self.strategy), 1)

    def lens(self, demand: Demand, held: Sequence[Demand]) -> Version | None:
        wants = (want for each in (demand, *held) for want in each.wants)
        return None if any(want.claim or want.only_on for want in wants) else demand.version

    def likeness(self, lens: Version, node: NodeView[Demand]) -> Hashable:
        stock = stock_of(node.name, node.cluster, self.capacity_lag, lens)
        if stock.loose or stock.unclaimed or _lacks_baselines(stock, node.cluster):
            return node.name
        spdk = stock.report.spdk if stock.report else None
        return stock.pools, spdk, tuple(stock.largest.items()), tuple(stock.same_as.items())

    def is_current(self, demand: Demand, cluster: Cluster) -> bool:
        return demand.version == shared_version(cluster)

    def stock(self, node: str, cluster: Cluster) -> Stock:
        return stock_of(node, cluster, self.capacity_lag)

    def _stock_in_view(self, demand: Demand, node: NodeView[Demand]) -> Stock:
        cluster = node.cluster
        stock = stock_of(node.name, cluster, self.capacity_lag, demand.version)
        if stock.has_inline_volumes and len(node.pods) < len(node.find(PODS_ON_NODE)):  # Less some victims.
            return take_stock(cluster.nodes[node.name], node.pods, cluster, cluster.now, self.capacity_lag)
        return stock


def unsuitable(wants: Sequence[Want], stock: Stock) -> Rejection | None:
    """Why the node could not make these volumes, however empty it were."""
    for want in wants:
        if want.type == "CSI":
            largest = stock.largest.get(want.storage_class)
            if largest is None:
                return Rejection("node has no CSIStorageCapacity for the storage class", want.storage_class)
            # Once the claim is on its way here, the figure may have shrunk by that very volume.
            if want.size > largest and want.claim not in stock.placed:
                detail = (
                    f"needs {show_bytes(want.size)} of {want.storage_class}, largest is {show_bytes(largest)}"
                )
                return Rejection("node cannot make a volume that large", detail)
        elif want.only_on not in ("", stock.node):
            return Rejection(
                "node does not have the source of a read-only snapshot", f"it is on {want.only_on}"
            )
        elif stock.report is None:
            return NO_REPORT
        elif want.spdk != stock.report.spdk:
            return NEEDS_SPDK if want.spdk else HAS_SPDK
    return None


def _lacks_baselines(stock: Stock, cluster: Cluster) -> bool:
    """A volume that was made before the watcher recorded a pool's size would pass for an old one."""
    source = cluster.source
    return source is not None and source.live and not stock.baselines.keys() <= cluster.all(BASELINES).keys()
