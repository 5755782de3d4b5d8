"""Moorage's entry in a scheduler's configuration. Nothing else in the file is touched."""

import io
import json
from collections.abc import Callable, Collection
from typing import Any

import msgspec
from ruamel.yaml import YAML

from moorage.errors import UserError
from moorage_cli.installer.document import Document, child, remove_items
from moorage_cli.installer.formats import POLICY, ConfigFormat, format_of
from moorage_cli.installer.manifest import Manifest


def _boolean(text: str) -> bool:
    return text.lower() in ("1", "t", "true")


# The scheduler ignores these flags once it has --config, so a new file has to repeat them.
_CARRIED_FLAGS: dict[str, tuple[str, Callable[[str], object]]] = {
    "kubeconfig": ("clientConnection.kubeconfig", str),
    "kube-api-qps": ("clientConnection.qps", float),
    "kube-api-burst": ("clientConnection.burst", int),
    "kube-api-content-type": ("clientConnection.contentType", str),
    "profiling": ("enableProfiling", _boolean),
    "contention-profiling": ("enableContentionProfiling", _boolean),
    "lock-object-name": ("leaderElection.resourceName", str),
    "lock-object-namespace": ("leaderElection.resourceNamespace", str),
    "leader-elect": ("leaderElection.leaderElect", _boolean),
    "leader-elect-lease-duration": ("leaderElection.leaseDuration", str),
    "leader-elect-renew-deadline": ("leaderElection.renewDeadline", str),
    "leader-elect-retry-period": ("leaderElection.retryPeriod", str),
    "leader-elect-resource-lock": ("leaderElection.resourceLock", str),
    "leader-elect-resource-name": ("leaderElection.resourceName", str),
    "leader-elect-resource-namespace": ("leaderElection.resourceNamespace", str),
}


class _Extender(msgspec.Struct, rename="camel"):
    url_prefix: str


class _Extenders(msgspec.Struct):
    extenders: list[_Extender] | None = None


class _Header(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str


def new_config(form: ConfigFormat, manifest: Manifest) -> bytes:
    """A file under which the scheduler behaves as it does under its flags alone."""
    config: dict[str, Any] = {"apiVersion": form.api_version, "kind": form.kind}
    if form is POLICY:
        return json.dumps(config).encode()
    for flag, (path, convert) in _CARRIED_FLAGS.items():
        if (value := manifest.flag(flag)) is not None:
            section, _, key = path.rpartition(".")
            try:
                (child(config, section, {}) if section else config)[key] = convert(value)
            except ValueError:
                raise UserError(f"{manifest.document.name}: --{flag}={value} is not a number") from None
    if name := manifest.flag("scheduler-name"):
        config["profiles"] = [{"schedulerName": name}]
    stream = io.BytesIO()
    YAML().dump(config, stream)
    return stream.getvalue()


def url_prefixes(config: Document) -> list[str]:
    return [each.url_prefix.rstrip("/") for each in config.view(_Extenders).extenders or ()]


def is_open_local(url_prefix: str) -> bool:
    return "//open-local-scheduler-extender" in url_prefix or url_prefix.endswith(":23000/scheduler")


def put_entry(config: Document, entry: dict[str, Any], replaced: Collection[str], minor: int) -> None:
    """Put the entry where the first of the `replaced` prefixes stands, or else last."""
    header = config.view(_Header)
    entry = format_of(config.name, header.api_version, header.kind, minor).spell(entry)
    places = [index for index, prefix in enumerate(url_prefixes(config)) if prefix in replaced]
    entries = child(config.data, "extenders", [])
    for index in reversed(places[1:]):
        del entries[index]
    if not places:
        entries.append(entry)
    elif entries[places[0]] != entry:
        entries[places[0]] = entry


def remove_entries(config: Document, prefixes: Collection[str]) -> None:
    if url_prefixes(config):
        remove_items(config.data, "extenders", lambda each: each["urlPrefix"].rstrip("/") in prefixes)
