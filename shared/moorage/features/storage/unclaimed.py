"""Volumes that exist and have no claim. A scheduler binds to one of those before it has a new one made."""

from collections.abc import Iterable

from moorage.cluster.state import Cluster
from moorage.cluster.volumes import Volume
from moorage.features.storage.demand import VolumeRequest
from moorage.features.storage.records import VOLUMES_ON_NODE


def unclaimed_volumes(aliases: Iterable[str], cluster: Cluster) -> tuple[Volume, ...]:
    """Smallest first, as a scheduler takes them."""
    found = (each for alias in aliases for each in cluster.find(VOLUMES_ON_NODE, alias) if each.unclaimed)
    return tuple(sorted(found, key=lambda volume: (volume.size, volume.name)))


def unserved(requests: Iterable[VolumeRequest], volumes: list[Volume]) -> tuple[VolumeRequest, ...]:
    """The requests that still need a new volume. Each of the others takes one out of `volumes`."""
    left = []
    for request in requests:
        if volume := next((each for each in volumes if _can_serve(each, request)), None):
            volumes.remove(volume)
        else:
            left.append(request)
    return tuple(left)


def _can_serve(volume: Volume, request: VolumeRequest) -> bool:
    return (
        bool(request.modes)
        and volume.storage_class == request.storage_class
        and volume.size >= request.requested
        and set(request.modes) <= set(volume.modes)
    )
