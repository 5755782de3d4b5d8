"""The size of a pool, worked out from a figure of free space that arrives late.

Timestamps cannot tell whether a figure reflects a volume: a driver may publish before the volume's
object exists, or publish an old reading after it. A size can. Whatever the order, the size minus
every charge counts each volume once. The size is kept as long as the figure can be explained by
changes that it may not reflect yet, and otherwise moved no further than it has to.
"""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from moorage.model.storage.grants import Baseline, TrackedVolume
from moorage.policies.storage.capacity import PoolCapacity
from moorage.policies.storage.charges import Charge


def advance(
    last: Baseline | None, node: str, figure: PoolCapacity, charges: Sequence[Charge], now: float, lag: float
) -> Baseline:
    """Equal to `last` if there is nothing new."""
    made = {charge.volume: charge for charge in charges if charge.volume}
    # Its space may be given back, and published, before the volume's object goes.
    leaving = {name for name, charge in made.items() if charge.released and not charge.retained}
    coming = tuple(sorted(each.request.claim for each in charges if each.request.claim and not each.volume))
    if last is None:
        volumes = {name: _first_sighting(charge, figure, now, lag) for name, charge in made.items()}
        reflected = sum(each.size for each in volumes.values() if not each.since)
        return Baseline(0, node, figure.free + reflected, volumes, now if leaving else 0, in_doubt=coming)
    volumes = _sightings(last.volumes, made, figure, now, lag)
    size = last.size
    if last.grew_at and now - last.grew_at < lag:
        # What looked like growth may have been these volumes' space, seen before their end was.
        size -= sum(each.size for name, each in last.volumes.items() if not each.gone and name not in made)
    least = figure.free + sum(
        each.size for name, each in volumes.items() if not each.since and name not in leaving
    )
    # A claim for more than the whole pool explains no fall of the figure.
    most = figure.free + sum(
        each.request.size for each in charges if each.volume or each.request.size <= last.size
    )
    most += sum(each.size for each in volumes.values() if each.gone)
    if most <= size:  # The figure leaves nothing to be reflected.
        volumes = {name: each if each.gone else _reflected(each) for name, each in volumes.items()}
    grew_at = now if least > last.size else last.grew_at
    size = max(least, min(size, most))
    shrank_at = max(now, 1) if size < last.size else last.shrank_at
    # What looked like shrinking may have been a volume whose claim the watch showed later.
    if last.in_doubt is not None and not (shrank_at and now - shrank_at < lag):
        coming = tuple(claim for claim in coming if claim in last.in_doubt)
    return replace(last, size=size, volumes=volumes, grew_at=grew_at, shrank_at=shrank_at, in_doubt=coming)


def next_change(baseline: Baseline, now: float, lag: float) -> float | None:
    """When time alone may change it."""
    ends = (each.since + lag for each in baseline.volumes.values() if each.since)
    return min((end for end in ends if end > now), default=None)


def _first_sighting(charge: Charge, figure: PoolCapacity, now: float, lag: float) -> TrackedVolume:
    """With no history, only a young volume that is newer than the figure is taken to be missing from it."""
    is_missing = 0 < figure.published < charge.created and abs(now - charge.created) < lag
    return TrackedVolume(charge.request.size, charge.created if is_missing else 0, retained=charge.retained)


def _sightings(
    before: Mapping[str, TrackedVolume],
    made: Mapping[str, Charge],
    figure: PoolCapacity,
    now: float,
    lag: float,
) -> dict[str, TrackedVolume]:
    volumes = {}
    for name, charge in made.items():
        known = before.get(name)
        if known is None or known.gone or known.size != charge.request.size:
            known = TrackedVolume(charge.request.size, max(now, 1), figure.free)
        elif now - known.since >= lag and figure.free != known.figure:
            # A thin volume never lowers the figure by its size. A figure that stands still proves nothing.
            known = _reflected(known)
        volumes[name] = replace(known, retained=charge.retained)
    for name in before.keys() - made.keys():
        known = before[name]
        if not known.gone and not known.retained:
            volumes[name] = TrackedVolume(known.size, max(now, 1), gone=True)
        elif known.gone and now - known.since < lag:
            volumes[name] = known
    return volumes


def _reflected(sighting: TrackedVolume) -> TrackedVolume:
    return TrackedVolume(sighting.size, retained=sighting.retained)
