"""Amounts as text: exact for Kubernetes, and rounded for people."""

from moorage.model.topology.report import is_memory

_UNITS = (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10))


def exact(resource: str, value: int) -> str:
    """The quantity for an amount in the unit of `Resources`."""
    if resource == "cpu":
        return f"{value}m" if value % 1000 else str(value // 1000)
    if value and is_memory(resource):
        for suffix, size in _UNITS:
            if value % size == 0:
                return f"{value // size}{suffix}"
    return str(value)


def rounded(resource: str, value: int) -> str:
    if is_memory(resource):
        for suffix, size in _UNITS:
            if value >= size:
                return f"{round(value / size, 2):g}{suffix}"
    return exact(resource, value)
