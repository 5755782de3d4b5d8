"""Reads YAML and JSON files as people really save them."""

import codecs
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from moorage.errors import UserError

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_BLANK = re.compile(r"\S")


class _Constructor(SafeConstructor):
    """Leaves timestamps as the text that Kubernetes takes them for."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
_Constructor.add_constructor("tag:yaml.org,2002:value", SafeConstructor.construct_yaml_str)


def read_documents(path: Path) -> list[Any]:
    """Every document in a file that is not empty. Raises UserError, naming the place."""
    text = _read_text(path)
    if text.lstrip().startswith(("{", "[")):
        # Much faster than YAML, which dumps need. But it may be YAML in flow
        # style, and if it is neither, that parser gives the line.
        with suppress(ValueError, RecursionError):
            return list(_json_values(text))
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        with warnings.catch_warnings(action="ignore"):
            return [document for document in yaml.load_all(text) if document is not None]
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        place = f":{mark.line + 1}:{mark.column + 1}" if mark else ""
        raise UserError(f"{path}{place}: {_one_line(error.problem or error.context)}") from None
    except RecursionError:
        raise UserError(f"{path}: nested too deeply") from None
    except (YAMLError, ValueError, TypeError) as error:
        raise UserError(f"{path}: {_one_line(error)}") from None


def describe(error: Exception) -> str:
    """A decoder's complaint, with the place first and as a path of keys."""
    found = re.fullmatch(r"(.*) - at (?:`key` in )?`\$\.?(.*)`", str(error), re.DOTALL)
    message = (found[1] if found else str(error)).replace("Object contains unknown field", "unknown key")
    return f"{found[2]}: {message}" if found and found[2] else message


def _json_values(text: str) -> Iterator[Any]:
    """Several `kubectl get -o json` may have been appended to one file."""
    decoder, end = json.JSONDecoder(object_pairs_hook=_without_duplicates), 0
    while start := _NOT_BLANK.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        yield value


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("duplicate key")
    return mapping


def _read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}:{line}: not valid text; save the file as UTF-8") from None


def _one_line(message: object) -> str:
    return " ".join(str(message).split())[:300]
