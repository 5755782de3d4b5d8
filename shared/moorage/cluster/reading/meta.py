"""The parts that all Kubernetes objects share."""

from typing import Literal

import msgspec

from moorage.cluster.pod import Owner
from moorage.cluster.selector import Requirement, Selector, match_labels

MALFORMED = (ValueError, msgspec.DecodeError, RecursionError)
"""What decoding and reducing an object can raise."""

LONGEST_ANNOTATION = 2048
_COPIES_OF_THE_OBJECT = ("last-applied", "kapp.k14s.io/original", "objectset.rio.cattle.io/applied")


class Part(msgspec.Struct, frozen=True, rename="camel", gc=False):
    """Go writes null for an empty list or map, so those are optional throughout."""


class OwnerReference(Part, frozen=True):
    kind: str
    name: str
    api_version: str | None = None
    uid: str = ""
    controller: bool | None = None


class Identity(Part, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0


class Metadata(Identity, frozen=True):
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    owner_references: list[OwnerReference] | None = None

    def controller(self) -> Owner | None:
        for reference in self.owner_references or ():
            if reference.controller:
                group = api_group(
                    reference.api_version or ("batch/v1" if reference.kind == "Job" else "apps/v1")
                )
                return Owner(group, reference.kind, reference.name, reference.uid)
        return None

    def small_annotations(self) -> dict[str, str]:
        """The annotations, less deployment tools' copies of the object, which hold a pod's environment."""
        return {
            key: value
            for key, value in (self.annotations or {}).items()
            if len(value) <= LONGEST_ANNOTATION and not any(mark in key for mark in _COPIES_OF_THE_OBJECT)
        }


class Identified(Part, frozen=True):
    metadata: Identity = Identity()


class SelectorExpression(Part, frozen=True):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] | None = None

    def __post_init__(self) -> None:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError(f"operator {self.operator} {'takes no' if self.values else 'needs'} values")


class LabelSelector(Part, frozen=True):
    match_labels: dict[str, str] | None = None
    match_expressions: list[SelectorExpression] | None = None

    def reduce(self) -> Selector:
        expressions = self.match_expressions or ()
        return match_labels(self.match_labels) + tuple(
            Requirement(each.key, each.operator, tuple(each.values or ())) for each in expressions
        )


def api_group(api_version: str) -> str:
    group = api_version.rpartition("/")[0]
    return "apps" if group == "extensions" else group
