"""What OpenEBS's LVM and ZFS drivers have in common."""

from moorage.features.storage.drivers.base import GI, MI, Parameters, only, round_up


def in_any_case(parameters: Parameters, *keys: str) -> dict[str, str]:
    """The drivers read a parameter's key in any letter case, but not its value."""
    return only({key.lower(): value for key, value in parameters.items()}, *keys)


def rounded_size(requested: int) -> int:
    return round_up(requested, GI if requested > GI else MI)
