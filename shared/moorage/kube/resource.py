"""A Kubernetes resource that Moorage watches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from moorage.cluster.kind import Kind
from moorage.cluster.reading.meta import api_group
from moorage.kube.names import api_path


@dataclass(frozen=True, eq=False)
class Resource:
    records: Kind[Any]
    """Named after the resource's plural."""
    api_version: str
    kind: str
    reduce: Callable[[bytes | msgspec.Raw], Any]
    """Gives an object's record, or None to leave the object out."""
    namespaced: bool = True
    optional: bool = False
    """A CRD. While it is not installed it is simply empty."""
    has_status: bool = False
    """Whether the controller writes its status."""
    spec: type[msgspec.Struct] | None = None
    """Every key that the spec of one of Moorage's own kinds may have. No API server checks a file."""
    fields: str = ""
    """A field selector for the watch."""

    @property
    def group(self) -> str:
        return api_group(self.api_version)

    def path(self, namespace: str = "", name: str | None = None, subresource: str = "") -> str:
        """The collection's path, or an object's. An empty name never stands for the collection."""
        return api_path(
            "apis" if self.group else "api",
            *self.api_version.split("/"),
            *(("namespaces", namespace) if namespace else ()),
            self.records.name,
            *(() if name is None else (name,)),
            *((subresource,) if subresource else ()),
        )
