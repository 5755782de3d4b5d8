"""A YAML or JSON file that is edited in place, keeping its comments, order, indentation and line ends."""

import io
import json
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.representer import RoundTripRepresenter

from moorage.documents import decode_text, describe, parse_documents
from moorage.errors import UserError
from moorage_cli.volcano_secret import masked

T = TypeVar("T")

_KEY_THEN_ITEM = re.compile(r"^( *)[\w\"'][^\n]*:(?: *#.*)? *\n(?: *(?:#.*)?\n)*( *)(- +)\S", re.MULTILINE)
_FIRST_NESTED_KEY = re.compile(r"^[\w\"'][^\n]*: *\n( +)[\w\"']", re.MULTILINE)


class _Representer(RoundTripRepresenter):
    """Writes `null` as Kubernetes does, not as nothing."""


_Representer.add_representer(
    type(None), lambda representer, _: representer.represent_scalar("tag:yaml.org,2002:null", "null")
)


class Document:
    """Change `data`, then `render()`. `name` is for error messages."""

    def __init__(self, name: object, content: bytes) -> None:
        self.name = name
        self._content = content
        text = decode_text(name, content)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._text = text.replace("\r\n", "\n")
        self._is_json = False
        self.data: Any = self._parse()
        parse_documents(name, text)  # The round-trip parser has no limit on aliases, and `view` expands them.

    def view(self, shape: type[T]) -> T:
        """The fields that an edit relies on, checked. Raises UserError, naming the key."""
        try:
            return msgspec.convert(json.loads(json.dumps(self.data, default=str)), shape)
        except msgspec.ValidationError as error:
            raise UserError(f"{self.name}: {describe(error)}") from None
        except (TypeError, ValueError) as error:  # Keys that are not text, or an alias inside its own anchor.
            raise UserError(f"{self.name}: not expressible in JSON: {error}") from None

    def render(self) -> bytes:
        """The very same bytes if nothing has changed."""
        if self.data == self._parse():
            return self._content
        text = json.dumps(self.data, indent=2) + "\n" if self._is_json else self._dump()
        content = text.replace("\n", self._newline).encode(json.detect_encoding(self._content))
        if Document(self.name, content).data != self.data:
            raise UserError(f"{self.name}: cannot be rewritten without changing its meaning")
        return content

    def _parse(self) -> Any:
        try:
            with warnings.catch_warnings(action="ignore"):
                return self._only(self._load_all())
        except RecursionError:
            raise UserError(f"{self.name}: nested too deeply") from None

    def _load_all(self) -> list[Any]:
        with suppress(ValueError):
            json.loads(self._text)
            self._is_json = True
        try:
            # JSON too, since `json` would drop a duplicate key in silence. Its tabs are only indentation.
            documents = list(self._yaml().load_all(self._text.expandtabs() if self._is_json else self._text))
        except MarkedYAMLError as error:
            place = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
            # The message for a duplicate key quotes both values, and one may be Volcano's urlPrefix.
            raise UserError(masked(f"{self.name}{place}: {error.problem or error.context}")) from None
        except (YAMLError, ValueError, TypeError) as error:
            raise UserError(f"{self.name}: {error}") from None
        return [json.loads(self._text)] if self._is_json else documents

    def _only(self, documents: list[Any]) -> Any:
        found = [each for each in documents if each is not None]
        if len(found) != 1:
            raise UserError(f"{self.name}: expected one document, found {len(found)}")
        if not isinstance(found[0], dict):
            raise UserError(f"{self.name}: expected a mapping at the top")
        return found[0]

    def _yaml(self) -> YAML:
        yaml = YAML()
        yaml.Representer = _Representer
        yaml.preserve_quotes = True
        yaml.width = 2**20
        return yaml

    def _dump(self) -> str:
        yaml = self._yaml()
        nested, item = _FIRST_NESTED_KEY.search(self._text), _KEY_THEN_ITEM.search(self._text)
        offset = max(0, len(item[2]) - len(item[1])) if item else 0
        dash = len(item[3]) if item else 2
        yaml.indent(mapping=len(nested[1]) if nested else 2, sequence=offset + dash, offset=offset)
        # The parser drops what stands before a document's marker.
        head = re.match(r"(?: *(?:#.*)?\n)*---\n", self._text)
        stream = io.StringIO()
        yaml.dump(self.data, stream)
        return (head[0] if head else "") + stream.getvalue()


def child(parent: Any, key: str, empty: Any) -> Any:
    """A list or mapping, made if it is absent or null."""
    if parent.get(key) is None:
        parent[key] = empty
    return parent[key]


def remove_items(parent: Any, key: str, unwanted: Callable[[Any], bool]) -> None:
    """Remove items from a list, and the list if that empties it."""
    items = parent.get(key) or []
    doomed = [index for index, item in enumerate(items) if unwanted(item)]
    for index in reversed(doomed):
        del items[index]
    if doomed and not items:
        del parent[key]
