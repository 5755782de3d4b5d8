"""A Kubernetes resource that Moorage watches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import msgspec

from moorage.kube.objects.meta import api_group
from moorage.model.kind import Kind
from moorage.model.record import Record


@dataclass(frozen=True)
class Resource:
    records: Kind[Any]
    """Named after the resource's plural."""
    api_version: str
    kind: str
    reduce: Callable[[bytes | msgspec.Raw], Record]
    namespaced: bool = True
    optional: bool = False
    """A CRD. While it is not installed it is simply empty."""
    spec: type[msgspec.Struct] | None = None
    """For Moorage's own kinds: every key that a spec may have. No API server checks those in a file."""

    @property
    def group(self) -> str:
        return api_group(self.api_version)

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        parts = (*(("namespaces", namespace) if namespace else ()), self.records.name, name, subresource)
        rest = "/".join(quote(part, safe="") for part in parts if part)
        return f"/{'apis' if self.group else 'api'}/{self.api_version}/{rest}"
