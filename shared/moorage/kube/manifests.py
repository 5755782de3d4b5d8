"""Kubernetes objects from files, as kubectl prints them or as people write them."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path
from typing import Any
from unicodedata import normalize

import msgspec

from moorage.cluster.kind import Kind
from moorage.cluster.reading.meta import MALFORMED, Identified, api_group
from moorage.cluster.record import Record, object_key
from moorage.documents import describe, read_documents
from moorage.errors import UserError
from moorage.kube.resources import RESOURCES
from moorage.kube.unknown_keys import unknown_keys

Manifest = dict[str, Any]
Records = dict[Kind[Any], dict[str, Record]]

OWN_GROUP = "moorage.dev"

_MAPS_OF_TEXT = ("labels", "annotations", "nodeSelector")
_SUFFIX_CHARACTERS = "bcdfghjklmnpqrstvwxz2456789"
_MAX_PREFIX_LENGTH = 58
_BY_KIND = {(resource.group, resource.kind): resource for resource in RESOURCES.values()}


def read_manifests(path: Path) -> list[Manifest]:
    """Every object in a file, with Lists flattened, nulls dropped and names generated. Raises UserError."""
    try:
        manifests = [
            manifest
            for number, document in enumerate(read_documents(path), 1)
            for manifest in _flatten(document, f"{path}: document {number}")
        ]
    except RecursionError:
        raise UserError(f"{path}: nested too deeply") from None
    _generate_names(manifests, path)
    return manifests


def read_records(paths: Iterable[Path]) -> Records:
    """What the watcher would publish for a cluster with these objects. Of two namesakes the later wins."""
    records: Records = {kind: {} for kind in RESOURCES}
    for path in paths:
        for number, manifest in enumerate(read_manifests(path), 1):
            try:
                found = reduce_manifest(manifest)
            except (*MALFORMED, TypeError) as error:
                raise UserError(f"{path}: {_title(manifest, number)}: {describe(error, manifest)}") from None
            if found:
                kind, key, record = found
                records[kind][key] = record
    return records


def reduce_manifest(manifest: Manifest) -> tuple[Kind[Any], str, Record] | None:
    """The kind, key and record. None for a kind that Moorage does not read."""
    resource = _BY_KIND.get((api_group(manifest["apiVersion"]), manifest["kind"]))
    if resource is None:
        _refuse_if_misspelt(manifest["apiVersion"], manifest["kind"])
        return None
    metadata = manifest.get("metadata", {})
    if not isinstance(metadata, dict) or not metadata.get("name"):
        raise ValueError("metadata.name is missing")
    named = msgspec.convert(manifest, Identified).metadata
    namespace = (named.namespace or "default") if resource.namespaced else ""
    record = resource.reduce(
        msgspec.json.encode(manifest | {"metadata": metadata | {"namespace": namespace}})
    )
    if resource.spec and (unknown := next(unknown_keys(manifest.get("spec"), resource.spec, "spec"), None)):
        raise ValueError(f"unknown key {unknown}")
    return resource.records, object_key(namespace, named.name), record


def _flatten(document: Any, place: str) -> Iterator[Manifest]:
    if isinstance(document, list):
        document = {"kind": "List", "items": document}
    if not isinstance(document, dict):
        raise UserError(f"{place}: expected a Kubernetes object, found {type(document).__name__}")
    kind = document.get("kind")
    if isinstance(kind, str) and kind.endswith("List") and isinstance(document.get("items") or [], list):
        # The API server leaves the type off the items of a PodList.
        implied = {"apiVersion": document.get("apiVersion"), "kind": kind[:-4]} if kind != "List" else {}
        for number, item in enumerate(document.get("items") or (), 1):
            yield from _flatten(implied | item if isinstance(item, dict) else item, f"{place}, item {number}")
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


@lru_cache(maxsize=256)
def _refuse_if_misspelt(api_version: str, kind: str) -> None:
    """Skipping it would be as if the policy or the node were not there."""
    group = api_group(api_version).lower()
    for resource in RESOURCES.values():
        match = SequenceMatcher(None, resource.kind.lower(), normalize("NFKC", kind[:100]).lower())
        is_a_slip = match.ratio() > 0.85 and abs(len(kind) - len(resource.kind)) < 2
        if is_a_slip and group in ("", resource.group, OWN_GROUP):
            raise ValueError(f"write kind: {resource.kind} and apiVersion: {resource.api_version}")
    if group == OWN_GROUP or not re.fullmatch(r"[A-Za-z][-A-Za-z0-9]*", kind):
        raise ValueError(f"there is no such kind in {api_version}")


def _title(manifest: Manifest, number: int) -> str:
    metadata = manifest.get("metadata")
    if not isinstance(metadata, dict) or not metadata.get("name"):
        return f"object {number}, a {manifest['kind']}"
    return f"{manifest['kind']} {object_key(str(metadata.get('namespace', '')), str(metadata['name']))}"
