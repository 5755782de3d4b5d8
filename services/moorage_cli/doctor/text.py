"""Lists within a sentence."""

from collections.abc import Iterable

_MOST_NAMED = 5


def some(names: Iterable[str]) -> str:
    """A list that stays short in a cluster of any size."""
    listed = sorted(names)
    rest = len(listed) - _MOST_NAMED
    return ", ".join(listed[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")
