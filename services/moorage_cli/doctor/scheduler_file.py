"""The parts of a KubeSchedulerConfiguration that bear on Moorage."""

import re
from collections.abc import Collection
from pathlib import Path

import msgspec

from moorage.cluster.duration import Duration
from moorage.documents import describe, read_documents
from moorage.errors import UserError
from moorage_cli.installer.extenders import is_open_local
from moorage_cli.scheduler_config import DEFAULT_SCHEDULER, RELAY_PORT

KIND = "KubeSchedulerConfiguration"
FILTER_ROUTES = ("/scheduler/predicates", "/schedule/filter")
OTHER_ROUTES = ("/scheduler/priorities", "/scheduler/preempt", "/schedule/prioritize")
DEFAULT_TIMEOUT_SECONDS = 5

_USUAL_ADDRESS = re.compile(rf"\w+://[^/]*(moorage[^/]*|:(8713|{RELAY_PORT}))(/|$)", re.IGNORECASE)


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

    @property
    def has_our_filter(self) -> bool:
        return self._url(self.filter_verb).endswith(FILTER_ROUTES)

    def signs_of_moorage(self, gateway_urls: Collection[str]) -> tuple[bool, bool, bool]:
        """The strongest first. The scheduler may reach the gateway under another address than we do.

        The entry has the address that we were given, or Moorage's name or port. Failing those, it has
        all of Moorage's verbs, and nothing that marks another extender.
        """
        is_given = self._url(self.filter_verb) in {
            url + route for url in gateway_urls for route in FILTER_ROUTES
        }
        is_usual = bool(_USUAL_ADDRESS.match(self.url_prefix))
        verbs = [verb for verb in (self.prioritize_verb, self.preempt_verb, self.bind_verb) if verb]
        is_foreign = (
            self.managed_resources
            or is_open_local(self.url_prefix.rstrip("/"))
            or not all(self._url(verb).endswith(OTHER_ROUTES) for verb in verbs)
        )
        return is_given, is_usual, not is_foreign and bool(self.prioritize_verb and self.preempt_verb)

    def _url(self, verb: str) -> str:
        return f"{self.url_prefix.rstrip('/')}/{verb}"


class Profile(msgspec.Struct, rename="camel"):
    scheduler_name: str = DEFAULT_SCHEDULER
    percentage_of_nodes_to_score: int | None = None


class SchedulerFile(msgspec.Struct, rename="camel"):
    extenders: list[Extender] | None = None
    profiles: list[Profile] | None = None
    percentage_of_nodes_to_score: int | None = None

    def moorage(self, gateway_urls: Collection[str]) -> Extender | None:
        """Moorage's entry. Other extenders serve the same filter route, so that alone does not tell."""
        candidates = [each for each in self.extenders or () if each.has_our_filter]
        best = max(candidates, key=lambda each: each.signs_of_moorage(gateway_urls), default=None)
        return best if best and any(best.signs_of_moorage(gateway_urls)) else None

    @property
    def names(self) -> set[str]:
        return {profile.scheduler_name for profile in self.profiles or [Profile()]}

    @property
    def percentages(self) -> list[int]:
        """Each profile's `percentageOfNodesToScore`. 0 lets the scheduler choose."""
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
