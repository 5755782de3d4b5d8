"""Kubernetes objects from files, as kubectl prints them or as people write them."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from moorage.documents import describe, read_documents
from moorage.errors import UserError
from moorage.kube.objects.meta import MALFORMED, api_group
from moorage.kube.objects.unknown_keys import unknown_keys
from moorage.kube.resources import RESOURCES
from moorage.model.kind import Kind
from moorage.model.record import Record, object_key

Manifest = dict[str, Any]
Records = dict[Kind[Any], dict[str, Record]]

MOST_VALUES = 200_000
"""In one object. Anchors can make a small file expand without end."""

_BY_KIND = {(resource.group, resource.kind): resource for resource in RESOURCES.values()}


def read_manifests(path: Path) -> list[Manifest]:
    """Every object in a file, with Lists flattened and nulls dropped. Raises UserError."""
    try:
        return [
            manifest
            for number, document in enumerate(read_documents(path), 1)
            for manifest in _flatten(document, f"{path}: document {number}")
        ]
    except RecursionError:
        raise UserError(f"{path}: nested too deeply") from None


def read_records(paths: Iterable[Path]) -> Records:
    """What the watcher would publish for a cluster with these objects. Of two namesakes the later wins."""
    records: Records = {kind: {} for kind in RESOURCES}
    for path in paths:
        for number, manifest in enumerate(read_manifests(path), 1):
            try:
                found = reduce_manifest(manifest)
            except (*MALFORMED, TypeError) as error:
                raise UserError(f"{path}: {_title(manifest, number)}: {describe(error)}") from None
            if found:
                kind, key, record = found
                records[kind][key] = record
    return records


def reduce_manifest(manifest: Manifest) -> tuple[Kind[Any], str, Record] | None:
    """The kind, key and record. None for a kind that Moorage does not read."""
    resource = _BY_KIND.get((api_group(manifest["apiVersion"]), manifest["kind"]))
    if resource is None:
        return None
    metadata = manifest.get("metadata", {})
    if not isinstance(metadata, dict) or not metadata.get("name"):
        raise ValueError("metadata.name is missing")
    namespace = (metadata.get("namespace") or "default") if resource.namespaced else ""
    record = resource.reduce(
        msgspec.json.encode(manifest | {"metadata": metadata | {"namespace": namespace}})
    )
    if resource.spec and (unknown := next(unknown_keys(manifest.get("spec"), resource.spec, "spec"), None)):
        raise ValueError(f"unknown key {unknown}")
    return resource.records, object_key(namespace, metadata["name"]), record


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
        yield _without_nulls(document, iter(range(MOST_VALUES)))
    except StopIteration:
        raise UserError(f"{place}: the object has more than {MOST_VALUES} values") from None


def _without_nulls(value: Any, budget: Iterator[int]) -> Any:
    next(budget)
    if isinstance(value, dict):
        return {key: _without_nulls(item, budget) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item, budget) for item in value]
    return value


def _title(manifest: Manifest, number: int) -> str:
    metadata = manifest.get("metadata")
    name = metadata.get("name") if isinstance(metadata, dict) else None
    return f"{manifest['kind']} {name}" if name else f"object {number}, a {manifest['kind']}"
