"""Reads YAML and JSON files as people really save them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from moorage.errors import UserError
from moorage.yaml_values import YamlError, number, yaml_values

_LIKE_JSON = re.compile(r"\s*(?:[{\[]|/[/*])")
_NOT_BLANK = re.compile(r"\S")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_STEP = re.compile(r"\[(\d+|\.\.\.)\]|([^.\[]+)")
_NOT_TEXT = re.compile(r"Expected `str(?: \| null)?`, got `(?:int|float|bool)`")


def read_documents(path: Path) -> list[Any]:
    """Every document in a file that is not empty. Raises UserError, naming the place."""
    try:
        return parse_documents(path, decode_text(path, path.read_bytes()))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def decode_text(name: object, content: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, and drop a byte-order mark. Raises UserError."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UserError(f"{name}:{line}: not valid text; save the file as UTF-8") from None


def parse_documents(name: object, text: str) -> list[Any]:
    """As in kubectl, text that begins like JSON goes to a JSON parser first.

    libyaml is six times slower on it, and refuses JSON objects one after another and escaped emoji.
    """
    text = text.replace("\n\ufeff", "\n")  # Files that were joined have a byte-order mark each.
    try:
        documents = (_LIKE_JSON.match(text) and _json(name, text)) or yaml_values(text)
    except YamlError as error:
        raise UserError(f"{name}{error.place}: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise UserError(f"{name}: nested too deeply") from None
    return [document for document in documents if document is not None]


def describe(error: Exception, document: Any = None) -> str:
    """A decoder's complaint, with the place first and as a path of keys.

    Given what was decoded, it also names the value where that only lacks its quotes.
    """
    found = re.fullmatch(r"(.*) - at (?:`key` in )?`\$\.?(.*)`", str(error), re.DOTALL)
    message = (found[1] if found else str(error)).replace("Object contains unknown field", "unknown key")
    if not (found and found[2]):
        return message
    if _NOT_TEXT.fullmatch(message):
        for path, value in _values_at(document, _STEP.findall(found[2]), ""):
            if isinstance(value, int | float):
                return f"{path[1:]}: must be text, but reads as {json.dumps(value)}; put it in quotes"
    return f"{found[2]}: {message}"


def _values_at(value: Any, steps: list[tuple[str, str]], path: str) -> Iterator[tuple[str, Any]]:
    """A decoder writes `[...]` for any key of a map."""
    if not steps:
        yield path, value
        return
    index, key = steps[0]
    if isinstance(value, dict):
        for each in value if index == "..." else value.keys() & {key}:
            yield from _values_at(value[each], steps[1:], f"{path}.{each}")
    elif isinstance(value, list) and index.isdigit() and int(index) < len(value):
        yield from _values_at(value[int(index)], steps[1:], f"{path}[{index}]")


def _json(name: object, text: str) -> list[Any] | None:
    """Parse JSON documents. None means that the text may be YAML, whose parser then gives any error."""
    decoder = json.JSONDecoder(
        object_pairs_hook=_without_duplicates, parse_float=number, parse_constant=number
    )
    documents, end = [], 0
    try:
        while start := _NOT_BLANK.search(text, end):
            document, end = decoder.raw_decode(text, start.start())
            documents.append(document)
        if _SURROGATE.search(text):
            json.dumps(documents, ensure_ascii=False).encode()  # Raises if one is without its other half.
    except ValueError as error:
        if isinstance(error, json.JSONDecodeError) and text.startswith(("//", "/*"), error.pos):
            raise UserError(f"{name}:{error.lineno}:{error.colno}: JSON has no comments") from None
        return None
    return documents


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("duplicate key")
    return mapping
