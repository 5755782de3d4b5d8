"""Reading the spec of a policy object, which may be unreadable."""

from typing import Any, Generic, Literal, TypeVar

import msgspec

from moorage.cluster.policy_object import Readiness
from moorage.cluster.reading.meta import Identified, Identity, LabelSelector, Metadata, Part
from moorage.cluster.timestamp import unix_time
from moorage.documents import describe

S = TypeVar("S")

Mode = Literal["Enforce", "Audit"]


class WithSpec(Part, Generic[S], frozen=True):
    spec: S


class SelectedPods(Part, frozen=True):
    pod_selector: LabelSelector
    mode: str = "Enforce"

    @classmethod
    def of(cls, raw: bytes | msgspec.Raw) -> dict[str, Any]:
        """Read from an invalid spec the fields that say which pods it would have governed, and how."""
        scope, _ = read_spec(raw, WithSpec[SelectedPods])
        if scope is None:
            return {}
        return {
            "pod_selector": scope.pod_selector.reduce(),
            "mode": "Audit" if scope.mode == "Audit" else "Enforce",
        }


def read_spec(raw: bytes | msgspec.Raw, shape: type[WithSpec[S]]) -> tuple[S | None, dict[str, Any]]:
    """The spec if it has that shape, and the fields of `PolicyObject`."""
    meta: Identity = msgspec.json.decode(raw, type=Identified).metadata
    common = {"namespace": meta.namespace, "name": meta.name, "uid": meta.uid, "generation": meta.generation}
    try:
        return msgspec.json.decode(raw, type=shape).spec, common
    except msgspec.ValidationError as error:
        return None, common | {"error": describe(error)}


class ConditionObject(Part, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    observed_generation: int = 0


class PolicyStatus(Part, frozen=True):
    conditions: list[ConditionObject] | None = None


class WithStatus(Part, frozen=True):
    metadata: Metadata = Metadata()
    status: PolicyStatus | None = None


def read_policy(raw: bytes | msgspec.Raw, shape: type[WithSpec[S]]) -> tuple[S | None, dict[str, Any]]:
    """Like `read_spec`, with the fields of `PodPolicy`."""
    spec, common = read_spec(raw, shape)
    found = msgspec.json.decode(raw, type=WithStatus)
    common["created"] = unix_time(found.metadata.creation_timestamp)
    for each in (found.status and found.status.conditions) or ():
        if each.type == "Ready":
            common["ready"] = Readiness(
                each.status == "True", each.reason, each.message, each.observed_generation
            )
    return spec, common
