"""Pools that several nodes draw on, such as a zone's.

They are kept apart from each node's own pools, because a claim on one node changes them for all the others.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from moorage.cluster.caching import cached
from moorage.cluster.kinds import NODES, PODS
from moorage.cluster.node_lookup import nodes_matching
from moorage.cluster.selector import Selector
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import CLAIMS, STORAGE_CLASSES, VOLUMES, Claim, Volume
from moorage.features.storage.accounting import Accounts, account
from moorage.features.storage.capacity import PoolCapacity, generosity, read_capacity
from moorage.features.storage.charges import Charge, charges_of, unselected_claims
from moorage.features.storage.demand import type_of
from moorage.features.storage.grants import BASELINES, NO_NODE, Baseline, TrackedVolume, baseline_key
from moorage.features.storage.pool import Pool
from moorage.features.storage.records import (
    CAPACITIES,
    CLAIMS_IN_FLIGHT,
    CLAIMS_ON_NODE,
    CSI_DRIVERS,
    STARTING_PODS_WITH_CLAIMS,
    VOLUMES_ON_NODE,
    Capacity,
)
from moorage.features.storage.segments import possibly_shared, segment_of, shared_pool_name

_LAYOUT_KINDS = (CAPACITIES, NODES, STORAGE_CLASSES, CSI_DRIVERS)
_CLOCK_MARGIN_SECONDS = 60
"""A worker's clock trails the watcher's. It must not take a volume that was just left out for a new one."""


class Segment(NamedTuple):
    """The nodes that share a pool, and what the driver publishes for it."""

    backing: str
    nodes: frozenset[str]
    aliases: tuple[str, ...]
    """The label values by which a volume's node affinity names the segment."""
    capacity: PoolCapacity


class SharedPool(NamedTuple):
    pool: Pool
    """The pool, less the volumes and claims of all its nodes."""
    placed: tuple[Charge, ...]
    """The charges in it of claims that are still unbound."""
    in_doubt: bool
    is_recorded: bool
    """Whether the watcher has recorded its baseline."""


def segments(cluster: Cluster) -> Mapping[str, Segment]:
    """The nodes and capacity of each shared pool, by pool name."""
    return _segments(cluster) if cluster.all(CAPACITIES) else {}


def shared_pool(name: str, cluster: Cluster, lag: float) -> SharedPool:
    """The pool as `account_shared_pool` finds it, cached until a storage object changes."""
    return _shared_pool(cluster, name, lag, _presumed_claims(cluster))


@cached(*_LAYOUT_KINDS, CLAIMS, VOLUMES, BASELINES)
def _shared_pool(
    cluster: Cluster, name: str, lag: float, presumed: frozenset[tuple[Claim, str]]
) -> SharedPool:
    found = account_shared_pool(name, cluster, cluster.now, lag)
    unbound = [*cluster.find(CLAIMS_IN_FLIGHT), *(claim for claim, _ in presumed)]
    return SharedPool(
        found.pools[0],
        tuple(found.placed[claim.uid] for claim in unbound if claim.uid in found.placed),
        bool(found.in_doubt),
        baseline_key(NO_NODE, "CSI", name) in cluster.all(BASELINES),
    )


def shared_baselines(cluster: Cluster, now: float, lag: float) -> dict[str, Baseline]:
    """What should be on record for the shared pools, by key."""
    return {
        baseline_key(NO_NODE, *key): baseline
        for name in segments(cluster)
        for key, baseline in account_shared_pool(name, cluster, now, lag).baselines.items()
    }


def shared_pools_version(cluster: Cluster) -> object:
    """Changes whenever a shared pool may have."""
    return cluster.version(*_LAYOUT_KINDS, CLAIMS, VOLUMES, BASELINES), _presumed_claims(cluster)


def account_shared_pool(name: str, cluster: Cluster, now: float, lag: float) -> Accounts:
    segment, baseline = (
        segments(cluster)[name],
        cluster.all(BASELINES).get(baseline_key(NO_NODE, "CSI", name)),
    )
    settled = _Settled(baseline.volumes if baseline else {}, segment.capacity.published, now - lag)
    volumes = cluster.all(VOLUMES)
    claims = [
        claim
        for node in segment.nodes
        for claim in cluster.find(CLAIMS_ON_NODE, node)
        if (volume := volumes.get(claim.volume)) is None or not settled.has(volume) or _grows(volume, claim)
    ]
    claims += [claim for claim, node in _presumed_claims(cluster) if node in segment.nodes]
    needed = {claim.volume for claim in claims}
    pinned = [
        volume
        for value in {*segment.nodes, *segment.aliases}
        for volume in cluster.find(VOLUMES_ON_NODE, value)
        if volume.name in needed or not settled.has(volume)
    ]
    # A volume leaves these charges by settling too, so its leaving promises no free space.
    charges = [
        charge._replace(request=charge.request._replace(pool=name), retained=True)
        for charge in charges_of(claims, pinned, (), cluster)
        if charge.request.may_use("CSI", segment.backing)
    ]
    return account(NO_NODE, {}, {("CSI", name): segment.capacity}, charges, cluster, now, lag)


class _Settled(NamedTuple):
    """The old volumes that the capacity has long reflected. A zone has thousands, so they are left out."""

    tracked: Mapping[str, TrackedVolume]
    published: float
    old_before: float

    def has(self, volume: Volume) -> bool:
        if not 0 < volume.created <= self.published:
            return False
        known = self.tracked.get(volume.name)
        if known is None:
            return volume.created < self.old_before
        return not known.since and volume.created < self.old_before - _CLOCK_MARGIN_SECONDS


def _grows(volume: Volume, claim: Claim) -> bool:
    return claim.size > volume.size or 0 < claim.capacity < volume.size


@cached(PODS, CLAIMS)
def _presumed_claims(cluster: Cluster) -> frozenset[tuple[Claim, str]]:
    pods = cluster.find(STARTING_PODS_WITH_CLAIMS)
    return frozenset((claim, pod.node) for pod in pods for claim in unselected_claims(pod, cluster))


@cached(*_LAYOUT_KINDS)
def _segments(cluster: Cluster) -> dict[str, Segment]:
    found: dict[str, Segment] = {}
    for name, selector, capacity in _best_of_each_class(cluster):
        storage_class = cluster.all(STORAGE_CLASSES)[capacity.storage_class]
        read = read_capacity(capacity, storage_class)
        if name not in found or read < found[name].capacity:  # The lowest of a pool's classes is safe.
            aliases = selector[0].values if len(selector) == 1 and selector[0].operator == "In" else ()
            found[name] = Segment(storage_class.backing, nodes_matching(cluster, selector), aliases, read)
    return dict(sorted(found.items()))


def _best_of_each_class(cluster: Cluster) -> Iterator[tuple[str, Selector, Capacity]]:
    best = {}
    for capacity in sorted(possibly_shared(cluster), key=generosity):
        storage_class = cluster.all(STORAGE_CLASSES).get(capacity.storage_class)
        if capacity.limit is None or storage_class is None or type_of(storage_class, cluster) != "CSI":
            continue
        if name := shared_pool_name(capacity, storage_class, cluster):
            best[name, storage_class.name] = name, segment_of(capacity, storage_class), capacity
    return iter(best.values())
