"""Namespaces."""

import msgspec

from moorage.cluster.namespaces import Namespace
from moorage.cluster.reading.meta import Metadata, Part


class NamespaceObject(Part, frozen=True):
    metadata: Metadata


def reduce_namespace(raw: bytes | msgspec.Raw) -> Namespace:
    return Namespace(msgspec.json.decode(raw, type=NamespaceObject).metadata.labels or {})
