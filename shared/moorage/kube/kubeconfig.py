"""Reads kubeconfig files, and merges several as kubectl does.

The client library merges too, but it lets the last file pick the context, and reads only UTF-8.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from moorage.documents import describe, read_documents
from moorage.errors import UserError
from moorage.kube.kubeconfig_entries import ClusterEntry, Context, UserEntry

T = TypeVar("T")

_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True)
class Kubeconfig:
    """The cluster and the user of the current context."""

    cluster: ClusterEntry
    user: UserEntry


class _Entry(msgspec.Struct):
    name: str
    cluster: dict[str, Any] | None = None
    context: dict[str, Any] | None = None
    user: dict[str, Any] | None = None


class _File(msgspec.Struct, rename="kebab"):
    current_context: str | None = None
    clusters: list[_Entry] | None = None
    contexts: list[_Entry] | None = None
    users: list[_Entry] | None = None


def read_kubeconfig(paths: Sequence[Path]) -> Kubeconfig:
    """The first file to set a thing wins. Raises UserError unless Moorage can honour the current context."""
    files = {path: _read(path) for path in paths}
    try:
        current = next((file.current_context for file in files.values() if file.current_context), None)
        if not current:
            raise ValueError("current-context is not set")
        context = _find(files, "context", current, Context, "current-context")
        cluster = _find(files, "cluster", context.cluster, ClusterEntry, "cluster")
        # `kubectl proxy` serves plain HTTP and needs no user.
        needs_user = bool(context.user) and cluster.server.startswith("https")
        return Kubeconfig(
            cluster,
            _find(files, "user", context.user, UserEntry, "user", None if needs_user else UserEntry()),
        )
    except ValueError as error:
        raise UserError(f"{os.pathsep.join(map(str, paths))}: not a usable kubeconfig: {error}") from None


def _read(path: Path) -> _File:
    document: Any = next(iter(read_documents(path)), {})
    try:
        return msgspec.convert(document, _File)
    except msgspec.ValidationError as error:
        raise UserError(f"{path}: not a usable kubeconfig: {describe(error, document)}") from None


def _find(
    files: dict[Path, _File], key: str, name: str, shape: type[T], title: str, default: T | None = None
) -> T:
    """The first entry of that name. Only this one is checked, since the others may be for other tools."""
    for path, file in files.items():
        for entry in getattr(file, f"{key}s") or ():
            if entry.name == name:
                try:
                    return msgspec.convert(_anchored(getattr(entry, key) or {}, path.parent), shape)
                except msgspec.ValidationError as error:
                    raise ValueError(f"{key} {name!r}: {describe(error)}") from None
    if default is None:
        raise ValueError(f"{title} {name!r} is not among the {key}s")
    return default


def _anchored(settings: dict[str, Any], directory: Path) -> dict[str, Any]:
    """Relative paths start at the file that holds them. Empty values count as absent."""
    settings = {key: value for key, value in settings.items() if value not in (None, "")}
    for key in _FILE_KEYS:
        if isinstance(settings.get(key), str):
            settings[key] = str(directory.absolute() / settings[key])
    if isinstance(settings.get("exec"), dict):
        plugin = settings["exec"] = _anchored(settings["exec"], directory)
        if os.sep in str(plugin.get("command")):
            plugin["command"] = str(directory.absolute() / str(plugin["command"]))
    return settings
