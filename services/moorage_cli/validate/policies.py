"""Finds every fault of one policy object."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from moorage.cluster.labels import check_selector, invalid_label
from moorage.cluster.reading.meta import MALFORMED, LabelSelector, Metadata
from moorage.documents import describe
from moorage.features.registry import FEATURES, RESOURCES
from moorage.fields import FieldCheck
from moorage.kube.manifests import Manifest
from moorage.kube.resource import Resource

SOURCES = {RESOURCES[kind]: source for source in FEATURES.catalog.sources for kind in source.kinds}
_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_NAME = re.compile(rf"(?=.{{1,253}}$){_LABEL}(\.{_LABEL})*")
_NAMESPACE = re.compile(rf"(?=.{{1,63}}$){_LABEL}")
_TOP_KEYS = ("apiVersion", "kind", "metadata", "spec", "status")
_METADATA_KEYS = (
    *Metadata.__struct_encode_fields__,
    *("generateName", "finalizers", "managedFields", "selfLink", "deletionGracePeriodSeconds"),
)


def policy_faults(manifest: Manifest, resource: Resource) -> Iterator[str]:
    if manifest["apiVersion"] != resource.api_version:
        yield f"apiVersion: must be {resource.api_version}"
    yield from (f"{key}: unknown key" for key in manifest if key not in _TOP_KEYS)
    yield from _metadata_faults(manifest.get("metadata", {}), resource)
    if (spec := manifest.get("spec")) is None:
        yield "spec: is missing"
        return
    fields = FieldCheck(inspect=_check_labels)
    sound = fields.check(spec, resource.spec, "spec") if resource.spec else spec
    yield from fields.faults
    try:
        # What is left of the spec may have further faults, such as an expression that does not compile.
        record = sound is not None and resource.reduce(msgspec.json.encode({"metadata": {}, "spec": sound}))
        yield from SOURCES[resource].faults(record) if record else ()
    except (*MALFORMED, TypeError) as error:
        yield describe(error, manifest)


def _metadata_faults(metadata: Any, resource: Resource) -> Iterator[str]:
    try:
        found = msgspec.convert(metadata, Metadata)
    except msgspec.ValidationError as error:
        yield f"metadata: {describe(error, metadata)}"
        return
    yield from (f"metadata.{key}: unknown key" for key in metadata if key not in _METADATA_KEYS)
    for key, value in (found.labels or {}).items():
        if (text := invalid_label(key, [value])) is not None:
            yield f"metadata.labels: {text[:80]!r} is not a valid label key or value"
    if not (found.name or metadata.get("generateName")):
        yield "metadata.name: is missing"
    elif found.name and not _NAME.fullmatch(found.name):
        yield "metadata.name: must consist of a-z, digits, '-' and '.', and have at most 253 characters"
    if resource.namespaced and found.namespace and not _NAMESPACE.fullmatch(found.namespace):
        yield "metadata.namespace: must consist of a-z, digits and '-', and have at most 63 characters"


def _check_labels(part: object) -> None:
    """The API server accepts any text in a custom resource's selector, which then matches nothing."""
    if isinstance(part, LabelSelector):
        check_selector(part.reduce(), "it")
