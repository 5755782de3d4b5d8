"""Names and reasons come from other people's objects, and must reach a terminal as text alone."""

from collections.abc import Iterable

_MOST_NAMED = 5


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def some(names: Iterable[str]) -> str:
    """A list that stays short in a cluster of any size."""
    listed = sorted(names)
    rest = len(listed) - _MOST_NAMED
    return ", ".join(listed[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")
