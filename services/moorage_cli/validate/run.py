"""Reads the files, and prints their faults."""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from moorage.cluster.record import object_key
from moorage.documents import decode_text, parse_documents, read_documents
from moorage.errors import UserError
from moorage.features.registry import RESOURCES, BuiltInConfig
from moorage.kube.manifests import Manifest, flatten
from moorage.kube.records import find_resource
from moorage.printable import printable
from moorage.service.settings import check_settings
from moorage_cli.errors import FAILED
from moorage_cli.validate.policies import SOURCES, policy_faults

STDIN = Path("-")
SETTINGS = "settings"
_SUFFIXES = (".yaml", ".yml", ".json")
_KNOWN = tuple(each for each in RESOURCES.values() if each in SOURCES or each.group == "moorage.dev")


class Fault(msgspec.Struct):
    file: str
    object: str
    """Empty if the file itself is at fault."""
    cause: str

    def __str__(self) -> str:
        return printable(": ".join(filter(None, (self.file, self.object, self.cause))))


@dataclass
class Validation:
    checked: int = 0
    skipped: int = 0
    faults: list[Fault] = field(default_factory=list)
    _seen: set[str] = field(default_factory=set)
    """The titles of the objects in the file that is being read."""

    def add_file(self, path: Path, *, may_be_settings: bool) -> None:
        self._seen.clear()
        try:
            documents = (
                parse_documents(path, decode_text(path, sys.stdin.buffer.read()))
                if path == STDIN
                else read_documents(path)
            )
        except UserError as error:
            self._add_unreadable(path, error)
            return
        if len(documents) == 1 and not _is_kubernetes(documents[0]):
            if may_be_settings:
                self._add_settings(path, documents[0])
            else:
                self._skip()
            return
        for number, document in enumerate(documents, 1):
            self._add_document(path, document, f"document {number}")

    def _add_document(self, path: Path, document: Any, place: str) -> None:
        items = (
            document.get("items")
            if isinstance(document, dict) and document.get("kind") == "List"
            else document
        )
        try:
            if isinstance(items, list):
                for number, item in enumerate(items, 1):
                    self._add_document(path, item, f"{place}, item {number}")
            elif _is_of_another_kind(document):
                self._skip()
            else:
                for manifest in flatten(document, f"{path}: {place}"):
                    self._add_object(path, manifest, place)
        except UserError as error:
            self._add_unreadable(path, error)
        except RecursionError:
            self.faults.append(Fault(str(path), place, "nested too deeply"))

    def _add_object(self, path: Path, manifest: Manifest, place: str) -> None:
        metadata = manifest.get("metadata")
        named = metadata if isinstance(metadata, dict) else {}
        key = (
            object_key(str(named.get("namespace", "")), str(named["name"]))
            if named.get("name")
            else f"({place})"
        )
        try:
            resource = find_resource(_KNOWN, manifest["apiVersion"], manifest["kind"])
        except ValueError as error:
            self._add(path, f"{manifest['kind']} {key}", [str(error)])
            return
        if resource in SOURCES:
            title = f"{manifest['kind']} {key}"
            again = ["is in this file twice, so one would replace the other"] * (title in self._seen)
            self._seen.add(title)
            self._add(path, title, [*again, *policy_faults(manifest, resource)])
        else:
            self._skip()

    def _add_settings(self, path: Path, document: Any) -> None:
        config, causes = check_settings(document, BuiltInConfig)
        try:
            if config:
                config.policies()  # This loads the plugins.
        except UserError as error:
            causes.append(str(error))
        self._add(path, SETTINGS, causes)

    def _add(self, path: Path, title: str, causes: Sequence[str]) -> None:
        self.checked += 1
        self.faults += [Fault(str(path), title, cause) for cause in causes]

    def _add_unreadable(self, path: Path, error: UserError) -> None:
        """The error begins with the file's name, and perhaps a line and a column."""
        cause = str(error).removeprefix(str(path))
        self.faults.append(Fault(str(path), "", cause[2:] if cause.startswith(": ") else f"line {cause[1:]}"))

    def _skip(self) -> None:
        self.skipped += 1


def _is_kubernetes(document: Any) -> bool:
    return not isinstance(document, dict) or not document.keys().isdisjoint(
        ("apiVersion", "kind", "metadata")
    )


def _is_of_another_kind(document: Any) -> bool:
    """Such an object is not looked into, so its own faults are none of ours."""
    named = isinstance(document, dict) and all(
        isinstance(document.get(key), str) for key in ("apiVersion", "kind")
    )
    try:
        return named and not find_resource(
            _KNOWN, document["apiVersion"], document["kind"].removesuffix("List")
        )
    except ValueError:
        return False


def _files_in(directory: Path) -> Iterator[Path]:
    for path in sorted(directory.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(directory).parts)
        if path.suffix.lower() in _SUFFIXES and path.is_file() and not is_hidden:
            yield path


def validate(paths: Sequence[Path]) -> Validation:
    """A directory can hold anything, so only a file that is named itself is taken for the settings."""
    found = Validation()
    for path in paths:
        if not (files := list(_files_in(path)) if path.is_dir() else [path]):
            found.faults.append(Fault(str(path), "", "the directory has no .yaml, .yml or .json file"))
        for file in files:
            found.add_file(file, may_be_settings=file == path)
    return found


def run_validate(paths: Sequence[Path], *, as_json: bool) -> int:
    """Return the exit code."""
    found = validate(paths)
    if as_json:
        report = {"ok": not found.faults, "checked": found.checked, "skipped": found.skipped}
        print(json.dumps(report | {"faults": msgspec.to_builtins(found.faults)}, indent=2))
    else:
        counts = f"Faults: {len(found.faults)}. Checked: {found.checked}. Other kinds: {found.skipped}."
        print(*found.faults, counts, sep="\n")
    return FAILED if found.faults else 0
