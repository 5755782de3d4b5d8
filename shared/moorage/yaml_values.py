"""YAML text to JSON values, as kubectl converts it.

Kubernetes has a dialect of its own: `yes` is true and `010` is eight, but `12:30` and dates are text.
PyYAML's libyaml loader does the parsing, and values are built from its events. Its own `load` first
builds a graph of nodes, which takes four times as long and five times the memory on a cluster's dump.
"""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec
import yaml
from yaml import events
from yaml.reader import ReaderError

DEEPEST = 200
MAX_REPEATED_VALUES = 2_000_000
MAX_REPEATED_MIB = 32
"""Both limit aliases, which can make a small file expand without end. The size is that of the JSON."""

_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(
    r"[-+]?(?:0[xX][\da-fA-F]{1,64}|0[oO]?[0-7]{1,64}|0[bB][01]{1,64}|[1-9]\d{0,18}|0)", re.ASCII
)
_FLOAT = re.compile(r"[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?", re.ASCII)
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_FALSE_SPACE = re.compile(r"(?:^[ -]*|:)[^\S \t]")
_TYPE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str", "tag:yaml.org,2002:timestamp")


class YamlError(Exception):
    def __init__(self, mark: Any, cause: str) -> None:
        super().__init__(cause)
        self.place = f":{mark.line + 1}:{mark.column + 1}" if mark else ""


def yaml_values(text: str) -> list[Any]:
    """The value of each document. Raises YamlError."""
    try:
        return list(_Builder(text).documents())
    except yaml.MarkedYAMLError as error:
        raise _explained(error, text.splitlines()) from None
    except ReaderError as error:
        before = text[: text.index(chr(error.character))]
        mark = yaml.Mark("", 0, before.count("\n"), len(before.rpartition("\n")[2]), None, 0)
        cause = f"found the character U+{error.character:04X}; save the file as UTF-8 text"
        raise YamlError(mark, cause) from None


def _explained(error: Any, lines: list[str]) -> YamlError:
    """The parser's own words say little about the commonest slips."""
    mark, cause = error.problem_mark, error.problem or ""
    if mark.line >= len(lines):
        mark = yaml.Mark("", 0, len(lines) - 1, len(lines[-1]), None, 0)
        cause = f"the file ends too soon: {cause}"
    line = lines[mark.line]
    for at in range(max(0, mark.line - 1), mark.line + 1):
        if found := _FALSE_SPACE.search(lines[at]):
            where = yaml.Mark("", 0, at, found.end() - 1, None, 0)
            return YamlError(where, f"found U+{ord(found[0][-1]):04X}, which is not a plain space")
    if line.lstrip(" ").startswith("\t"):
        cause = "found a tab, and YAML is indented with spaces"
    elif line.startswith("```"):
        cause = "found Markdown's ```, which is no part of the file"
    elif error.context and error.context_mark and error.context_mark.line < mark.line:
        cause += f" ({error.context} from line {error.context_mark.line + 1})"
    return YamlError(mark, cause)


def number(text: str) -> int | float:
    """`3.0` and `1e3` are whole numbers by the time that kubectl sends them."""
    value = float(text)
    if not math.isfinite(value):
        raise ValueError(f"{text[:40]} is too large")
    return int(value) if value.is_integer() and abs(value) < 2**63 else value


@lru_cache(maxsize=65536)
def _plain(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    # Go's quirks: after a leading point it takes `_` only between digits, and it takes a sign after `0b`.
    digits = re.sub(r"(?<=\d)_(?=\d)" if text[0] == "." else "_", "", text)
    digits = re.sub(r"^0b([-+])(?=[01]+$)", r"\g<1>0b", digits)
    if _INTEGER.fullmatch(digits):
        return int(digits, 8 if re.fullmatch(r"[-+]?0\d+", digits) else 0)
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"Kubernetes has no such number as {text}")
    return number(digits) if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)) else text


class _Builder:
    def __init__(self, text: str) -> None:
        self._next = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(text).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        """Each anchor's value, with the number of values in it."""
        self._values = self._repeated = self._repeated_bytes = 0
        self._keys: dict[str, str] = {}

    def documents(self) -> Iterator[Any]:
        while not isinstance(event := self._next(), events.StreamEndEvent):
            if isinstance(event, events.DocumentStartEvent):
                self._anchors.clear()
                yield self._value(self._next(), 0)

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is events.AliasEvent:
            return self._alias(event)
        before = self._values
        self._values += 1
        if type(event) is events.ScalarEvent:
            value = _scalar(event)
        elif depth >= DEEPEST:
            raise YamlError(event.start_mark, "nested too deeply")
        elif type(event) is events.MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = []
            while type(item := self._next()) is not events.SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise YamlError(event.start_mark, f"no anchor &{event.anchor} comes before, in this document")
        value, size = self._anchors[event.anchor]
        self._values += size
        self._repeated += size
        if self._repeated > MAX_REPEATED_VALUES:
            raise YamlError(event.start_mark, f"aliases repeat more than {MAX_REPEATED_VALUES} values")
        # Any aliases inside the value have passed this limit, so encoding it is bounded too.
        self._repeated_bytes += len(msgspec.json.encode(value))
        if self._repeated_bytes > MAX_REPEATED_MIB << 20:
            raise YamlError(event.start_mark, f"aliases repeat more than {MAX_REPEATED_MIB} MiB")
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(event := self._next()) is not events.MappingEndEvent:
            key = self._key(event, depth)
            if key in own:
                hint = "; put --- between objects" if key in ("apiVersion", "kind") else ""
                raise YamlError(event.start_mark, f'found duplicate key "{key[:80]}"{hint}')
            value = self._value(self._next(), depth)
            if key == "<<" and not getattr(event, "style", None):
                merged |= _to_merge(value, own, event.start_mark)
            else:
                own[key] = value
        return merged | own if merged else own

    def _key(self, event: Any, depth: int) -> str:
        """Read a key as it is written, even if it looks like a number."""
        is_written = type(event) is events.ScalarEvent
        key = event.value if is_written and not event.anchor else self._value(event, depth)
        if not isinstance(key, str):
            raise YamlError(event.start_mark, "a key must be text; is this a template that was not rendered?")
        if key[:1].isspace() and is_written and not event.style:
            raise YamlError(
                event.start_mark, f"indented with U+{ord(key[0]):04X}, which is not a plain space"
            )
        return self._keys.setdefault(key, key)


def _scalar(event: Any) -> Any:
    if event.tag in _TEXT_TAGS or (event.style and not event.tag):
        return event.value
    if event.tag and event.tag not in _TYPE_TAGS:
        raise YamlError(event.start_mark, f"unknown tag {event.tag[:80]}; put the value in quotes")
    try:
        return _plain(event.value)
    except ValueError as error:
        raise YamlError(event.start_mark, str(error)) from None


def _to_merge(value: Any, earlier: dict[str, Any], mark: Any) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for each in reversed(value) if isinstance(value, list) else [value]:
        if not isinstance(each, dict):
            raise YamlError(mark, "<< takes a mapping, or a list of them")
        merged |= each
    for key in earlier:
        if key in merged and merged[key] != earlier[key]:  # kubectl takes the later, and YAML the earlier.
            raise YamlError(mark, f'<< also sets "{key[:80]}"; put << first if that is to override it')
    return merged
