"""QueueUsage: one account's resource-hours for each day, up to a point in time."""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import Annotated, Any

import msgspec
from xxhash import xxh3_64_hexdigest

from moorage.cluster.kind import Index, Kind
from moorage.cluster.policy_object import PolicyObject
from moorage.cluster.reading.meta import Identified, Part
from moorage.cluster.reading.policy_object import WithSpec, read_spec
from moorage.features.queues.limits import QueueLimit
from moorage.features.queues.records import Hours
from moorage.kube.resource import Resource

Days = Mapping[date, Hours]


class QueueUsage(PolicyObject, frozen=True):
    version: str = ""
    policy: str = ""
    scope: str = ""
    account: str = ""
    counted_until: float = 0
    days: dict[date, Hours] = msgspec.field(default_factory=dict)


QUEUE_USAGES = Kind("queueusages", QueueUsage)
USAGES_OF_SCOPE = Index(QUEUE_USAGES, lambda usage: (usage.policy, usage.scope))


def usage_name(limit: QueueLimit, account: str) -> str:
    """A label's value need not be valid in a name, so the name has a digest of it."""
    digest = xxh3_64_hexdigest(msgspec.json.encode([limit.policy.name, limit.scope, account]))
    return f"{limit.policy.name[:200].rstrip('.-')}-{digest}"


class DaySpec(Part, frozen=True):
    date: date
    hours: dict[str, Annotated[float, msgspec.Meta(ge=0)]]


class UsageSpec(Part, frozen=True):
    policy: str
    scope: str
    account: str
    counted_until: Annotated[datetime, msgspec.Meta(tz=True)]
    days: tuple[DaySpec, ...] = ()


def reduce_usage(raw: bytes | msgspec.Raw) -> QueueUsage:
    spec, common = read_spec(raw, WithSpec[UsageSpec])
    if spec is None:
        return QueueUsage(**common)
    return QueueUsage(
        **common,
        version=msgspec.json.decode(raw, type=Identified).metadata.resource_version,
        policy=spec.policy,
        scope=spec.scope,
        account=spec.account,
        counted_until=spec.counted_until.timestamp(),
        days={each.date: each.hours for each in spec.days},
    )


def usage_spec(limit: QueueLimit, account: str, days: Days, until: float) -> dict[str, Any]:
    listed = tuple(
        DaySpec(day, {name: round(each, 9) for name, each in sorted(hours.items())})
        for day, hours in sorted(days.items())
    )
    spec = UsageSpec(limit.policy.name, limit.scope, account, datetime.fromtimestamp(until, UTC), listed)
    return dict(msgspec.to_builtins(spec))


USAGE_RESOURCE = Resource(
    QUEUE_USAGES,
    "moorage.dev/v1alpha1",
    "QueueUsage",
    reduce_usage,
    namespaced=False,
    optional=True,
    spec=UsageSpec,
)
