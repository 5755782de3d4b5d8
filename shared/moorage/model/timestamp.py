"""Kubernetes timestamps."""

from datetime import UTC, datetime


def unix_time(text: str | None) -> float:
    """0 if there is none, or it is unreadable."""
    try:
        moment = datetime.fromisoformat(text or "")
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return 0
