"""Reads kubeconfig files, and merges several as kubectl does."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from moorage.documents import describe, read_documents
from moorage.errors import UserError

_SECTIONS = {"clusters": "cluster", "contexts": "context", "users": "user"}
_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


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


def read_kubeconfig(paths: Sequence[Path]) -> dict[str, Any]:
    """The first file to set a thing wins. Raises UserError unless the result leads to a server."""
    current = ""
    merged: dict[str, dict[str, dict[str, Any]]] = {section: {} for section in _SECTIONS}
    for path in paths:
        file = _read(path)
        current = current or file.current_context or ""
        for section, key in _SECTIONS.items():
            for entry in getattr(file, section) or ():
                merged[section].setdefault(entry.name, _anchored(getattr(entry, key) or {}, path.parent))
    if fault := _fault(current, merged["contexts"], merged["clusters"]):
        raise UserError(f"{os.pathsep.join(map(str, paths))}: not a usable kubeconfig: {fault}")
    return {"current-context": current} | {
        section: [{"name": name, key: value} for name, value in merged[section].items()]
        for section, key in _SECTIONS.items()
    }


def _read(path: Path) -> _File:
    document: Any = next(iter(read_documents(path)), {})
    try:
        return msgspec.convert(document, _File)
    except msgspec.ValidationError as error:
        raise UserError(f"{path}: not a usable kubeconfig: {describe(error, document)}") from None


def _anchored(settings: dict[str, Any], directory: Path) -> dict[str, Any]:
    """Relative paths start at the file that holds them."""
    settings = {key: value for key, value in settings.items() if value is not None}
    for key in _FILE_KEYS:
        if settings.get(key) and isinstance(settings[key], str):
            settings[key] = str(directory.absolute() / settings[key])
    plugin = settings.get("exec")
    if isinstance(plugin, dict) and os.sep in str(plugin.get("command")):
        settings["exec"] = plugin | {"command": str(directory.absolute() / str(plugin["command"]))}
    return settings


def _fault(current: str, contexts: dict[str, dict[str, Any]], clusters: dict[str, dict[str, Any]]) -> str:
    if not current:
        return "current-context is not set"
    if current not in contexts:
        return f"current-context {current!r} is not among the contexts"
    cluster = contexts[current].get("cluster")
    if not isinstance(cluster, str) or cluster not in clusters:
        return f"cluster {cluster!r} is not among the clusters"
    server = clusters[cluster].get("server")
    return "" if server and isinstance(server, str) else f"cluster {cluster!r} has no server"
