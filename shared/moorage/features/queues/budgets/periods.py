"""Days, weeks and months, in UTC. A week starts on Monday."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta

from moorage.features.queues.records import Period

DAY_SECONDS = 86_400


def day_of(moment: float) -> date:
    return datetime.fromtimestamp(moment, UTC).date()


def first_day(period: Period, day: date) -> date:
    return day - timedelta({"Day": 0, "Week": day.weekday(), "Month": day.day - 1}[period])


def next_period(period: Period, day: date) -> date:
    return first_day(period, first_day(period, day) + timedelta({"Day": 1, "Week": 7, "Month": 31}[period]))


def last_period(period: Period, day: date) -> date:
    return first_day(period, first_day(period, day) - timedelta(1))


def midnight(day: date) -> str:
    return f"{day.isoformat()}T00:00:00Z"


def hours_by_day(start: float, end: float) -> Iterator[tuple[date, float]]:
    while start < end:
        until = min(end, (start // DAY_SECONDS + 1) * DAY_SECONDS)
        yield day_of(start), (until - start) / 3600
        start = until
