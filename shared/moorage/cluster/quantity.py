"""Kubernetes resource quantities, such as `500m` and `1.5Gi`."""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

Quantity = str | int | float
"""A quantity as written in a manifest, where bare numbers are allowed too."""

Resources = dict[str, int]
"""Amounts by resource name: CPU in millicores, everything else in whole units (bytes, devices)."""

LARGEST = 2**63 - 1

_SUFFIXES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
}
_FORM = re.compile(r"([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:[eE]([+-]?\d{1,10})|([a-zA-Z]{0,2}))", re.ASCII)
_LONGEST = 1000


@lru_cache(maxsize=4096)
def thousandths(quantity: Quantity) -> int:
    """Parse a quantity as the API server keeps it, rounded away from zero. Raises ValueError."""
    text = str(quantity)
    match = _FORM.fullmatch(text.strip()) if len(text) <= _LONGEST else None
    if match is None or (match[2] is None and match[3] not in _SUFFIXES):
        raise ValueError(f"{text[:40]!r} is not a quantity, such as 500m or 2Gi")
    if match[2] is None:
        scale = _SUFFIXES[match[3]]
    else:  # Beyond these bounds the result is the same, and would take minutes to work out.
        scale = Fraction(10) ** max(-2 * _LONGEST, min(2 * _LONGEST, int(match[2])))
    value = Fraction(match[1]) * scale * 1000
    size = min(1000 * LARGEST, math.ceil(abs(value)))
    return size if value >= 0 else -size


def rounded(resource: str, exact: int) -> int:
    """Thousandths in the unit of `Resources`, rounded away from zero as the scheduler does."""
    size = min(LARGEST, abs(exact) if resource == "cpu" else -(-abs(exact) // 1000))
    return size if exact >= 0 else -size


@lru_cache(maxsize=4096)
def amount(resource: str, quantity: Quantity) -> int:
    """A quantity in the unit of `Resources`. Raises ValueError."""
    return rounded(resource, thousandths(quantity))


def format_amount(resource: str, value: int) -> str:
    """The inverse of `amount`, in the largest unit that is exact."""
    if resource == "cpu":
        return f"{value}m" if value % 1000 else str(value // 1000)
    for suffix in _byte_suffixes(resource) if value else ():
        if value % _SUFFIXES[suffix] == 0:
            return f"{value // _SUFFIXES[suffix]}{suffix}"
    return str(value)


def show_amount(resource: str, value: int) -> str:
    """Rounded for people, such as 77Gi or 1.5Ti."""
    for suffix in _byte_suffixes(resource):
        if abs(value) >= _SUFFIXES[suffix]:
            return f"{round(float(value / _SUFFIXES[suffix]), 2):g}{suffix}"
    return format_amount(resource, value)


def _byte_suffixes(resource: str) -> tuple[str, ...]:
    is_bytes = resource in ("memory", "storage", "ephemeral-storage") or resource.startswith("hugepages-")
    return ("Ei", "Pi", "Ti", "Gi", "Mi", "Ki") if is_bytes else ()


def parse_resources(quantities: Mapping[str, Quantity] | None) -> Resources:
    return {name: amount(name, quantity) for name, quantity in (quantities or {}).items()}


def add(*amounts: Mapping[str, int]) -> Resources:
    total: Resources = {}
    for each in amounts:
        for name, value in each.items():
            total[name] = total.get(name, 0) + value
    return total


def peak(*amounts: Mapping[str, int]) -> Resources:
    """The largest amount of each resource."""
    largest: Resources = {}
    for each in amounts:
        for name, value in each.items():
            largest[name] = max(largest.get(name, 0), value)
    return largest


def is_memory(resource: str) -> bool:
    """Whether the kubelet's memory manager handles it."""
    return resource == "memory" or resource.startswith("hugepages-")
