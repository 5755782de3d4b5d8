"""The size of a pool, worked out from a published capacity (its free space) that arrives late.

Timestamps cannot tell whether a capacity reflects a volume: a driver may publish before the volume's
object exists, or publish an old reading after it. A size can. Whatever the order, the size minus
every charge counts each volume once. The size is kept as long as the capacity can be explained by
changes that it may not reflect yet, and otherwise moved no further than it has to.
"""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from moorage.features.storage.capacity import PoolCapacity
from moorage.features.storage.charges import Charge
from moorage.features.storage.grants import Baseline, TrackedVolume


def advance(
    last: Baseline | None,
    node: str,
    capacity: PoolCapacity,
    charges: Sequence[Charge],
    now: float,
    lag: float,
) -> Baseline:
    """The baseline after these observations. It equals `last` if they show nothing new."""
    if capacity.overcommits:
        charges = [charge._replace(uncertain=True) for charge in charges]
    made = {charge.volume: charge for charge in charges if charge.volume}
    # A released volume's space may be given back, and published, before its object goes.
    leaving = {name for name, charge in made.items() if charge.released and not _frees_nothing(charge)}
    claims = [charge.request for charge in charges if not charge.volume]
    coming = tuple(sorted(request.claim for request in claims if request.claim))
    if last is None:
        volumes = {name: _track_at_start(charge, capacity, now, lag) for name, charge in made.items()}
        reflected = sum(each.size for each in volumes.values() if not each.since)
        return Baseline(0, node, capacity.free + reflected, volumes, now if leaving else 0, in_doubt=coming)
    # Of an old volume that comes into view because it grows, only the growth can be missing.
    growing = {
        name: TrackedVolume(charge.request.size - charge.growth)
        for name, charge in made.items()
        if charge.growth and name not in last.volumes and _cannot_be_missing(charge, capacity, now, lag)
    }
    if growing:
        known_size = last.size + sum(each.size for each in growing.values())
        last = replace(last, size=known_size, volumes=last.volumes | growing)
    volumes = _track(last.volumes, made, capacity, now, lag)
    # What looked like growth may have been the space of volumes whose end the watch showed later.
    just_grew = bool(last.grew_at) and now - last.grew_at < lag
    size = last.size - sum(
        each.size
        for name, each in last.volumes.items()
        if name not in made and not each.gone and (just_grew or (each.retained and not each.since))
    )
    least = capacity.free + sum(
        each.size for name, each in volumes.items() if not each.since and name not in leaving
    )
    # A claim or an expansion for more than the whole pool explains no fall of the capacity.
    most = capacity.free + sum(each.size for each in volumes.values())
    most += sum(request.size for request in claims if request.size <= last.size)
    most -= sum(
        charge.growth
        for name, charge in made.items()
        if volumes[name].since and charge.request.size > last.size
    )
    if most <= size:  # The capacity leaves nothing to be reflected.
        volumes = {
            name: each if each.gone or made[name].request.size > most else _reflected(each)
            for name, each in volumes.items()
        }
    grew_at = now if least > last.size else last.grew_at
    size = max(least, min(size, most))
    shrank_at = max(now, 1) if size < last.size else last.shrank_at
    # What looked like shrinking may have been a volume whose claim the watch showed later.
    if last.in_doubt is not None and not (shrank_at and now - shrank_at < lag):
        coming = tuple(claim for claim in coming if claim in last.in_doubt)
    return replace(last, size=size, volumes=volumes, grew_at=grew_at, shrank_at=shrank_at, in_doubt=coming)


def next_change(baseline: Baseline, now: float, lag: float) -> float | None:
    """The next moment at which the passing of time alone may change the baseline."""
    ends = (each.since + lag for each in baseline.volumes.values() if each.since)
    return min((end for end in ends if end > now), default=None)


def _track_at_start(charge: Charge, capacity: PoolCapacity, now: float, lag: float) -> TrackedVolume:
    """Guess without history: the capacity lacks only a young volume that was made after it was published."""
    is_missing = 0 < capacity.published < charge.created and abs(now - charge.created) < lag
    since = charge.created if is_missing else 0
    return TrackedVolume(charge.request.size, since, retained=_frees_nothing(charge))


def _track(
    before: Mapping[str, TrackedVolume],
    made: Mapping[str, Charge],
    capacity: PoolCapacity,
    now: float,
    lag: float,
) -> dict[str, TrackedVolume]:
    volumes = {}
    for name, charge in made.items():
        known = before.get(name)
        if known is None and _cannot_be_missing(charge, capacity, now, lag):
            known = TrackedVolume(charge.request.size)
        elif known is None or known.gone or known.size != charge.request.size:
            known = TrackedVolume(charge.request.size, max(now, 1), capacity.free)
        elif known.since and now - known.since >= lag and (charge.uncertain or capacity.free != known.figure):
            # A capacity that stands still proves nothing about a volume that must lower it.
            known = _reflected(known)
        retained = _frees_nothing(charge)
        volumes[name] = known if known.retained == retained else replace(known, retained=retained)
    for name in before.keys() - made.keys():
        known = before[name]
        if not known.gone and not known.retained:
            volumes[name] = TrackedVolume(known.size, max(now, 1), gone=True)
        elif known.gone and now - known.since < lag:
            volumes[name] = known
    return volumes


def _cannot_be_missing(charge: Charge, capacity: PoolCapacity, now: float, lag: float) -> bool:
    """Whether the capacity already shows all that it ever will of a volume that is new to the history."""
    if charge.uncertain and charge.request.size > capacity.free:
        return True  # It is too large for what is left, so it has been subtracted or is elsewhere.
    is_old = charge.created > 0 and now - charge.created >= lag
    return is_old and (charge.uncertain or charge.created <= capacity.published)


def _frees_nothing(charge: Charge) -> bool:
    """Whether the end of the charge is no reason to expect more free space."""
    return charge.retained or charge.uncertain


def _reflected(volume: TrackedVolume) -> TrackedVolume:
    return TrackedVolume(volume.size, retained=volume.retained) if volume.since else volume
