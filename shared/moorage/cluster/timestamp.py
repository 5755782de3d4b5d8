"""Timestamps as Kubernetes writes them."""

from datetime import UTC, datetime
from functools import lru_cache


@lru_cache(maxsize=16384)
def unix_time(timestamp: str | None) -> int:
    """Parse a Kubernetes timestamp. One that is empty or unreadable gives 0."""
    try:
        moment = datetime.fromisoformat(timestamp or "")
        return int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
    except (ValueError, OverflowError):
        return 0


def timestamp(unix: float) -> str:
    return datetime.fromtimestamp(unix, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
