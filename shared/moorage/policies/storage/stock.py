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
from moorage.policies.storage.charges import Charge, charges_on
from moorage.policies.storage.deduction import PoolKey, deduct
from moorage.policies.storage.demand import Want
from moorage.policies.storage.figures import Figure, figures_of
from moorage.policies.storage.placement import Pool
from moorage.policies.storage.topolvm import default_backings
from moorage.policies.storage.unclaimed import unclaimed_volumes, unserved


@dataclass(frozen=True, slots=True)
class Stock:
    node: str
    report: StorageReport | None
    pools: tuple[Pool, ...]
    """Less every charge whose pool is known."""
    loose: tuple[Want, ...]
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
        self, wants: tuple[Want, ...], held: Sequence[Want] = ()
    ) -> tuple[tuple[Want, ...], tuple[Want, ...]]:
        """Of a pod's wants and of those held here, the ones that need a new volume on this node."""
        others = self._besides(wants, held) if held else ()
        if self.same_as:
            wants = tuple(_renamed(want, self.same_as) for want in wants)
            others = tuple(_renamed(want, self.same_as) for want in others)
        if not self.unclaimed:
            return wants, others
        volumes = list(self.unclaimed)
        others = unserved(others, volumes)  # Those pods came first.
        return unserved(wants, volumes), others

    def _besides(self, wants: Sequence[Want], held: Iterable[Want]) -> tuple[Want, ...]:
        """The held wants that add to a pod's own and to the stock. A shared claim is one volume."""
        counted = {*self.placed, *(want.claim for want in (*wants, *self.loose))}
        found = []
        for want in held:
            if want.size and not (want.claim and want.claim in counted):
                counted.add(want.claim)
                found.append(want)
        return tuple(found)

    def split(self, wants: Sequence[Want]) -> tuple[tuple[Want, ...], tuple[Want, ...]]:
        """Those of a pod's wants that have yet to be checked, and the others' loose ones."""
        own = []
        for want in wants:
            charge = self.placed.get(want.claim)
            if charge is None and want.size:
                own.append(want)
            elif charge and want.pool and not (charge.volume or charge.allocated):
                own.append(want._replace(size=0))  # It is counted already, and must not overfill its pool.
        if not self.loose:
            return tuple(own), ()
        claims = {want.claim for want in wants}
        return tuple(own), tuple(want for want in self.loose if want.claim not in claims)


def take_stock(node: Node, pods: Collection[Pod], cluster: Cluster, now: float, lag: float) -> Stock:
    report = cluster.all(REPORTS).get(node.name)
    same_as = default_backings(node, cluster)
    by_backing, largest = figures_of(node, cluster, same_as)
    figures: dict[PoolKey, Figure] = {("CSI", name): figure for name, figure in sorted(by_backing.items())}
    pools: dict[PoolKey, Pool] = {}
    for each in report.pools if report else ():
        if report and report.spdk and each.type == "LVM":
            figures[each.type, each.name] = Figure(each.size, alias=node.name)
        else:
            pools[each.type, each.name] = Pool(each.type, each.name, each.size, each.size, each.media)
    aliases = {node.name, *(figure.alias for figure in figures.values() if figure.alias)}
    charges = charges_on(node.name, aliases, pods, cluster) if pools or figures else []
    if same_as:
        charges = [charge._replace(want=_renamed(charge.want, same_as)) for charge in charges]
    baselines, in_doubt = {}, set()
    for key, figure in figures.items():
        name = baseline_key(node.name, *key)
        inside = [charge for charge in charges if (charge.want.type, charge.want.pool) == key]
        baseline = advance(cluster.all(BASELINES).get(name), node.name, figure, inside, now, lag)
        pools[key] = Pool(*key, baseline.size, baseline.size)
        if baseline.in_doubt:
            in_doubt.add(key)
        if figure.alias:
            baselines[name] = replace(baseline, is_default=key[1] in same_as.values())
    placed, loose = deduct(charges, pools)
    for key, figure in figures.items():
        pools[key] = pools[key]._replace(free=min(pools[key].free, figure.free))
    inline = any(charge.of_pod for charge in charges)
    unclaimed = unclaimed_volumes(aliases, cluster)
    return Stock(
        node.name,
        report,
        tuple(pools.values()),
        loose,
        placed,
        largest,
        baselines,
        inline,
        unclaimed,
        same_as,
        frozenset(in_doubt),
    )


def _renamed(want: Want, same_as: Mapping[str, str]) -> Want:
    return want._replace(pool=same_as.get(want.pool, want.pool))
