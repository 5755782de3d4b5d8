"""Fields that several storage objects have."""

from collections.abc import Iterable, Mapping

from moorage.cluster.quantity import Quantity, amount
from moorage.cluster.selector import Requirement, tells_nodes_apart

HOSTNAME = "kubernetes.io/hostname"
READ_ONLY = "csi.aliyun.com/readonly"


def storage_bytes(resources: Mapping[str, Quantity] | None) -> int:
    return max(0, amount("storage", (resources or {}).get("storage", 0)))


def modes(volume_mode: str | None, access_modes: Iterable[str] | None) -> tuple[str, ...]:
    return (volume_mode or "Filesystem", *sorted(access_modes or ()))


def narrowest(requirements: Iterable[Requirement]) -> Requirement | None:
    """The requirement that is likeliest to name one node."""
    listing = [each for each in requirements if each.operator == "In" and each.values]
    return min(listing, key=lambda each: (each.key != HOSTNAME, not tells_nodes_apart(each)), default=None)
