"""The parts of a KubeSchedulerConfiguration that bear on Moorage."""

from pathlib import Path

import msgspec

from moorage.documents import describe, read_documents
from moorage.errors import UserError
from moorage.model.duration import Duration
from moorage_cli.scheduler_config import DEFAULT_SCHEDULER

KIND = "KubeSchedulerConfiguration"
FILTER_ROUTES = ("/scheduler/predicates", "/schedule/filter")
DEFAULT_TIMEOUT_SECONDS = 5


class Extender(msgspec.Struct, rename="camel"):
    url_prefix: str
    filter_verb: str = ""
    prioritize_verb: str = ""
    preempt_verb: str = ""
    bind_verb: str = ""
    node_cache_capable: bool = False
    ignorable: bool = False
    http_timeout: str = "0"
    managed_resources: list[dict[str, object]] | None = None

    def __post_init__(self) -> None:
        Duration.parse(self.http_timeout)

    @property
    def timeout(self) -> float:
        return Duration.parse(self.http_timeout) or DEFAULT_TIMEOUT_SECONDS


class Profile(msgspec.Struct, rename="camel"):
    scheduler_name: str = DEFAULT_SCHEDULER
    percentage_of_nodes_to_score: int | None = None


class SchedulerFile(msgspec.Struct, rename="camel"):
    extenders: list[Extender] | None = None
    profiles: list[Profile] | None = None
    percentage_of_nodes_to_score: int | None = None

    @property
    def moorage(self) -> Extender | None:
        """Known by its route, since the scheduler may reach the gateway under another address than we do."""
        for each in self.extenders or ():
            if f"{each.url_prefix.rstrip('/')}/{each.filter_verb}".endswith(FILTER_ROUTES):
                return each
        return None

    @property
    def names(self) -> set[str]:
        return {profile.scheduler_name for profile in self.profiles or [Profile()]}

    @property
    def percentages(self) -> list[int]:
        """Of each profile. 0 lets the scheduler choose."""
        own = (profile.percentage_of_nodes_to_score for profile in self.profiles or [Profile()])
        return [(self.percentage_of_nodes_to_score or 0) if each is None else each for each in own]


def read_scheduler_file(path: Path) -> SchedulerFile:
    """Raises UserError."""
    found = [each for each in read_documents(path) if isinstance(each, dict) and each.get("kind") == KIND]
    if len(found) != 1:
        raise UserError(f"{path}: expected one {KIND}, found {len(found)}")
    try:
        return msgspec.convert(_without_nulls(found[0]), SchedulerFile)
    except msgspec.ValidationError as error:
        raise UserError(f"{path}: {describe(error, found[0])}") from None


def _without_nulls(value: object) -> object:
    """The scheduler takes a key with no value for one that is absent."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value
