"""Reads YAML and JSON files as people really save them."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from moorage.errors import UserError
from moorage.yaml_values import YamlError, number, yaml_values

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_LIKE_JSON = re.compile(r"\s*(?:[{\[]|/[/*])")
_NOT_BLANK = re.compile(r"\S")
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_STEP = re.compile(r"\[(\d+|\.\.\.)\]|([^.\[]+)")
_NOT_TEXT = re.compile(r"Expected `str(?: \| null)?`, got `(?:int|float|bool)`")


def read_documents(path: Path) -> list[Any]:
    """Every document in a file that is not empty. Raises UserError, naming the place."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    # Files that were joined have a byte-order mark at the start of each.
    text = decode_text(path, content).removeprefix("\ufeff").replace("\n\ufeff", "\n")
    try:
        documents = (_json_or_yaml if _LIKE_JSON.match(text) else _yaml)(path, text)
    except RecursionError:
        raise UserError(f"{path}: nested too deeply") from None
    return [document for document in documents if document is not None]


def encoding_of(content: bytes) -> str:
    return next((encoding for mark, encoding in _MARKS if content.startswith(mark)), "utf-8")


def decode_text(name: object, content: bytes) -> str:
    """With its byte-order mark, if it has one. Raises UserError."""
    try:
        return content.decode(encoding_of(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UserError(f"{name}:{line}: not valid text; save the file as UTF-8") from None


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


def _json_or_yaml(path: Path, text: str) -> list[Any]:
    """JSON is much faster to read. But this may be YAML in flow style, or JSON with YAML's comments."""
    try:
        return list(_json_values(text))
    except json.JSONDecodeError as error:
        if text.startswith(("//", "/*"), error.pos):  # YAML would take it for the start of a key.
            raise UserError(f"{path}:{error.lineno}:{error.colno}: JSON has no comments") from None
    except ValueError:  # Such as a duplicate key. The other parser gives the line.
        pass
    return _yaml(path, text)


def _yaml(path: Path, text: str) -> list[Any]:
    if found := _CONTROL.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise UserError(
            f"{path}:{line}: found the character U+{ord(found[0]):04X}; save the file as UTF-8 text"
        )
    try:
        return yaml_values(text)
    except YamlError as error:
        raise UserError(f"{path}{error.place}: {' '.join(str(error).split())}") from None


def _json_values(text: str) -> Iterator[Any]:
    """Several `kubectl get -o json` may have been appended to one file."""
    decoder = json.JSONDecoder(
        object_pairs_hook=_without_duplicates, parse_float=number, parse_constant=number
    )
    end, has_surrogates = 0, _SURROGATE.search(text)
    while start := _NOT_BLANK.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        if has_surrogates:
            json.dumps(value, ensure_ascii=False).encode()  # Raises if one is without its other half.
        yield value


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("duplicate key")
    return mapping
