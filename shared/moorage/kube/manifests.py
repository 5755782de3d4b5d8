"""Kubernetes objects from files, as kubectl prints them or as people write them."""

import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from moorage.documents import read_documents
from moorage.errors import UserError

Manifest = dict[str, Any]


_MAPS_OF_TEXT = ("labels", "annotations", "nodeSelector")
_SUFFIX_CHARACTERS = "bcdfghjklmnpqrstvwxz2456789"
_MAX_PREFIX_LENGTH = 58


def read_manifests(path: Path) -> list[Manifest]:
    """Every object in a file, with Lists flattened, nulls dropped and names generated. Raises UserError."""
    try:
        manifests = [
            manifest
            for number, document in enumerate(read_documents(path), 1)
            for manifest in flatten(document, f"{path}: document {number}")
        ]
    except RecursionError:
        raise UserError(f"{path}: nested too deeply") from None
    _generate_names(manifests, path)
    return manifests


def flatten(document: Any, place: str) -> Iterator[Manifest]:
    """The objects in one document, which may be a List. Raises UserError, naming the `place`."""
    if isinstance(document, list):
        document = {"kind": "List", "items": document}
    if not isinstance(document, dict):
        raise UserError(f"{place}: expected a Kubernetes object, found {type(document).__name__}")
    kind = document.get("kind")
    if isinstance(kind, str) and kind.endswith("List") and isinstance(document.get("items") or [], list):
        # The API server leaves the type off the items of a PodList.
        implied = {"apiVersion": document.get("apiVersion"), "kind": kind[:-4]} if kind != "List" else {}
        for number, item in enumerate(document.get("items") or (), 1):
            yield from flatten(implied | item if isinstance(item, dict) else item, f"{place}, item {number}")
        return
    for field in ("kind", "apiVersion"):
        if not isinstance(document.get(field), str) or not document[field]:
            raise UserError(f"{place}: {field} is missing")
    try:
        yield _without_nulls(document, "")
    except ValueError as error:
        raise UserError(f"{place}: {error}") from None


def _generate_names(manifests: list[Manifest], path: Path) -> None:
    """Name each object that has only a `generateName`, as the API server would.

    The suffix is not random, so that an object keeps its name when its file is read again.
    """
    first = zlib.crc32(bytes(path.absolute()))
    seen: Counter[tuple[str, str]] = Counter()
    for manifest in manifests:
        metadata = manifest.get("metadata")
        if not isinstance(metadata, dict) or metadata.get("name"):
            continue
        if (prefix := metadata.get("generateName")) and isinstance(prefix, str):
            prefix = prefix[:_MAX_PREFIX_LENGTH]
            number, base = first + seen[manifest["kind"], prefix], len(_SUFFIX_CHARACTERS)
            suffix = "".join(_SUFFIX_CHARACTERS[number // base**place % base] for place in range(5))
            metadata["name"] = prefix + suffix
            seen[manifest["kind"], prefix] += 1


def _without_nulls(value: Any, name: str) -> Any:
    """But a label with nothing after its colon is there, and empty."""
    if isinstance(value, list):
        return [_without_nulls(item, "") for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, item in value.items():
        if item is not None:
            kept[key] = item if isinstance(item, str) else _without_nulls(item, key)
        elif name == "matchLabels":  # An API server drops it from a custom resource, but not from others.
            raise ValueError(f'matchLabels.{key} has no value; write "" for an empty one')
        elif name in _MAPS_OF_TEXT and key not in ("matchLabels", "matchExpressions"):
            kept[key] = ""
    return kept
