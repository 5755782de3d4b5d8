"""Reading the spec of a policy object, which may be unreadable."""

from typing import Any, Generic, Literal, TypeVar

import msgspec

from moorage.documents import describe
from moorage.kube.objects.meta import Identified, Identity, Part

S = TypeVar("S")

Mode = Literal["Enforce", "Audit"]


class WithSpec(Part, Generic[S], frozen=True):
    spec: S


def read_spec(raw: bytes | msgspec.Raw, shape: type[WithSpec[S]]) -> tuple[S | None, dict[str, Any]]:
    """The spec if it has that shape, and the fields of `PolicyObject`."""
    meta: Identity = msgspec.json.decode(raw, type=Identified).metadata
    common = {"namespace": meta.namespace, "name": meta.name, "uid": meta.uid, "generation": meta.generation}
    try:
        return msgspec.json.decode(raw, type=shape).spec, common
    except msgspec.ValidationError as error:
        return None, common | {"error": describe(error)}
