"""The settings file. Decoding it validates it."""

import operator
import os
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeVar, get_args

import msgspec

from moorage.cluster.duration import Duration
from moorage.cluster.pod import Pod
from moorage.documents import describe, read_documents
from moorage.errors import UserError
from moorage.fields import FieldCheck

Weight = Annotated[float, msgspec.Meta(gt=0, le=1000)]


class Bound(NamedTuple):
    """A limit on a duration. It is data, so that the chart can check it too."""

    field: str
    relation: Literal["gt", "ge", "lt", "le"]
    limit: float | str
    """Seconds, or another field of the section."""
    fault: str


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    """A mapping in the settings file."""

    bounds: ClassVar[tuple[Bound, ...]] = ()

    def __post_init__(self) -> None:
        for field, relation, limit, fault in self.bounds:
            seconds = getattr(self, limit) if isinstance(limit, str) else limit
            if not getattr(operator, relation)(getattr(self, field), seconds):
                raise ValueError(fault)


SERVICE_ACCOUNT_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def own_namespace() -> str:
    if named := os.environ.get("MOORAGE_NAMESPACE"):
        return named
    try:
        return SERVICE_ACCOUNT_NAMESPACE.read_text().strip()
    except OSError:
        return "moorage-system"


class HoldSettings(Section, frozen=True):
    ttl: Duration = Duration(30)
    max_wait: Duration = Duration(0.5)
    shortlist: Annotated[int, msgspec.Meta(ge=1)] = 16
    settle: Duration = Duration(3)
    max_open: Annotated[int, msgspec.Meta(ge=1)] = 10_000

    bounds = (
        Bound("ttl", "gt", 0, "ttl must be above zero"),
        Bound(
            "max_wait",
            "le",
            2,
            "maxWait must be at most 2s, since the scheduler places nothing else meanwhile",
        ),
    )


class AdmissionSettings(Section, frozen=True):
    deadline: Duration = Duration(120)
    avoid_for: Duration = Duration(300)

    bounds = (Bound("deadline", "gt", 0, "deadline must be above zero"),)


class Settings(Section, frozen=True, forbid_unknown_fields=False):
    """The settings that belong to no feature. The gateway reads only these, and ignores other keys."""

    exempt_namespaces: frozenset[str] = frozenset()
    """The namespaces that the user lists, and the built-in ones."""
    on_failure: Literal["wait", "allow"] = "wait"
    max_state_age: Duration = Duration(30)
    holds: HoldSettings = HoldSettings()
    admission: AdmissionSettings = AdmissionSettings()

    bounds = (
        Bound(
            "max_state_age",
            "ge",
            15,
            "maxStateAge must be at least 15s, since a quiet watch confirms itself every 11s",
        ),
    )

    def exempts(self, pod: Pod) -> bool:
        """Whether no policy applies to the pod. Moorage's own pods are exempt even in `default`."""
        return pod.namespace in self.exempt_namespaces or (
            pod.labels.get("app.kubernetes.io/name") == "moorage" and pod.namespace == own_namespace()
        )

    def __post_init__(self) -> None:
        # Users' workloads live in `default`, so running there must not turn their policies off.
        built_in = {"kube-system", own_namespace()} - {"default"}
        msgspec.structs.force_setattr(self, "exempt_namespaces", self.exempt_namespaces | built_in)
        super().__post_init__()


S = TypeVar("S", bound=Settings)


def read_settings(path: Path | None, shape: type[S]) -> S:
    """Read the settings file. Raises UserError, naming the file and the key."""
    documents = read_documents(path) if path else []
    if len(documents) > 1:
        raise UserError(f"{path}: expected one document, found {len(documents)}")
    return settings_from(documents[0] if documents else {}, shape, path)


def settings_from(given: Any, shape: type[S], source: object) -> S:
    document = _section(given, shape)
    try:
        return msgspec.convert(document, shape, dec_hook=_decode)
    except msgspec.ValidationError as error:
        raise UserError(f"{source}: {describe(error, document)}") from None


def _section(given: Any, shape: type[Section]) -> Any:
    """A mapping whose keys are all commented out reads as null. `mode: Off` reads as false, also to Helm."""
    if not isinstance(given, dict):
        return given
    meant = dict(given)
    for field in msgspec.structs.fields(shape):
        key, is_section = field.encode_name, isinstance(field.default, Section)
        if meant.get(key) is None and (is_section or field.default_factory is dict):
            meant.pop(key, None)
        elif is_section:
            meant[key] = _section(meant[key], type(field.default))
        elif isinstance(meant.get(key), dict) and (inner := _section_type(field.type)):
            meant[key] = {
                name: _section({} if each is None else each, inner) for name, each in meant[key].items()
            }
    return meant | {"mode": "Off"} if meant.get("mode") is False else meant


def _section_type(mapping: Any) -> type[Section] | None:
    """The type of a mapping's values, if they are sections."""
    return next(
        (each for each in get_args(mapping) if isinstance(each, type) and issubclass(each, Section)), None
    )


def _decode(wanted: type, value: object) -> Duration:
    if wanted is not Duration:
        raise NotImplementedError(wanted)
    return Duration.parse(value)


def check_settings(document: Any, shape: type[S]) -> tuple[S | None, list[str]]:
    """The settings as far as they are valid, and every fault."""
    fields = FieldCheck(_decode)
    sound = fields.check(_section(document, shape), shape)
    return None if sound is None else msgspec.convert(sound, shape, dec_hook=_decode), fields.faults
