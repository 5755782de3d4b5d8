"""Reads files of Kubernetes objects into the records that the watcher would publish."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path
from typing import Any
from unicodedata import normalize

import msgspec

from moorage.cluster.kind import Kind
from moorage.cluster.reading.meta import MALFORMED, Identified, api_group
from moorage.cluster.record import Record, object_key
from moorage.documents import describe
from moorage.errors import UserError
from moorage.fields import FieldCheck
from moorage.kube.manifests import Manifest, read_manifests
from moorage.kube.resource import Resource

Records = dict[Kind[Any], dict[str, Record]]
OWN_GROUP = "moorage.dev"


def records_of(resources: tuple[Resource, ...], paths: Iterable[Path]) -> Records:
    """What the watcher would publish for a cluster with these objects. Of two namesakes the later wins."""
    records: Records = {resource.records: {} for resource in resources}
    for path in paths:
        for number, manifest in enumerate(read_manifests(path), 1):
            try:
                found = record_of(resources, manifest)
            except (*MALFORMED, TypeError) as error:
                raise UserError(f"{path}: {_title(manifest, number)}: {describe(error, manifest)}") from None
            if found:
                kind, key, record = found
                records[kind][key] = record
    return records


def record_of(resources: tuple[Resource, ...], manifest: Manifest) -> tuple[Kind[Any], str, Record] | None:
    """The kind, key and record. None for a kind that Moorage does not read."""
    resource = find_resource(resources, manifest["apiVersion"], manifest["kind"])
    if resource is None:
        return None
    metadata = manifest.get("metadata", {})
    if not isinstance(metadata, dict) or not metadata.get("name"):
        raise ValueError("metadata.name is missing")
    named = msgspec.convert(manifest, Identified).metadata
    namespace = (named.namespace or "default") if resource.namespaced else ""
    record = resource.reduce(
        msgspec.json.encode(manifest | {"metadata": metadata | {"namespace": namespace}})
    )
    if resource.spec:
        fields = FieldCheck()
        fields.check(manifest.get("spec"), resource.spec, "spec")
        if fields.unknown_keys:
            raise ValueError(f"unknown key {fields.unknown_keys[0]}")
    return resource.records, object_key(namespace, named.name), record


@lru_cache(maxsize=256)
def find_resource(resources: tuple[Resource, ...], api_version: str, kind: str) -> Resource | None:
    """A misspelt kind is refused, since skipping it would be as if the policy or the node were not there."""
    for resource in resources:
        if (resource.group, resource.kind) == (api_group(api_version), kind):
            return resource
    group = api_group(api_version).lower()
    for resource in resources:
        match = SequenceMatcher(None, resource.kind.lower(), normalize("NFKC", kind[:100]).lower())
        is_a_slip = match.ratio() > 0.85 and abs(len(kind) - len(resource.kind)) < 2
        if is_a_slip and (group in ("", resource.group) or "moorage" in group):
            raise ValueError(f"write kind: {resource.kind} and apiVersion: {resource.api_version}")
    if group == OWN_GROUP or not re.fullmatch(r"[A-Za-z][-A-Za-z0-9]*", kind):
        raise ValueError(f"there is no such kind in {api_version}")
    return None


def _title(manifest: Manifest, number: int) -> str:
    metadata = manifest.get("metadata")
    if not isinstance(metadata, dict) or not metadata.get("name"):
        return f"object {number}, a {manifest['kind']}"
    return f"{manifest['kind']} {object_key(str(metadata.get('namespace', '')), str(metadata['name']))}"
