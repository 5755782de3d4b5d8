"""Checks a document against a struct field by field, since a decoder stops at the first fault."""

from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import get_close_matches
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec

from moorage.documents import describe

_FAULTY = object()


@dataclass
class FieldCheck:
    dec_hook: Callable[[type, Any], Any] | None = None
    inspect: Callable[[Any], None] = lambda _: None
    """Is given each decoded part, and may raise ValueError."""
    faults: list[str] = field(default_factory=list)
    unknown_keys: list[str] = field(default_factory=list)
    """The paths of misspelt keys, which the structs that read Kubernetes objects would skip."""

    def check(self, value: Any, shape: Any, path: str = "") -> Any:
        """Note every fault. Returns the value without its faulty parts, or None if nothing is left."""
        sound = self._check(value, shape, path)
        return None if sound is _FAULTY else sound

    def _check(self, value: Any, shape: Any, path: str) -> Any:
        known, inner = len(self.faults) - len(self.unknown_keys), _unwrapped(shape)
        if isinstance(value, dict) and isinstance(inner, type) and issubclass(inner, msgspec.Struct):
            value = self._of_struct(value, inner, path)
        elif isinstance(value, dict) and get_origin(inner) is dict:
            items = (
                (key, self._check(each, get_args(inner)[1], f"{path}.{key}")) for key, each in value.items()
            )
            value = {key: each for key, each in items if each is not _FAULTY}
        elif isinstance(value, list) and get_args(inner) and get_origin(inner) is not dict:
            checked = [self._check(each, get_args(inner)[0], f"{path}[{n}]") for n, each in enumerate(value)]
            value = [each for each in checked if each is not _FAULTY]
        try:
            self.inspect(msgspec.convert(value, shape, dec_hook=self.dec_hook))
        except ValueError as error:
            # After a fault in a part, this one may only follow from that part's absence. The root needs none.
            if not path or len(self.faults) - len(self.unknown_keys) == known:
                self._note(path, _cause(error, value))
            return _FAULTY
        return value

    def _of_struct(self, value: dict[str, Any], shape: type[msgspec.Struct], path: str) -> dict[str, Any]:
        fields, sound = {each.encode_name: each for each in msgspec.structs.fields(shape)}, {}
        for key, given in value.items():
            if key not in fields:
                meant = get_close_matches(str(key)[:100], fields, n=1)
                self.unknown_keys.append(f"{path}.{key}".removeprefix("."))
                self._note(f"{path}.{key}", f"unknown key{f'; did you mean {meant[0]}?' if meant else ''}")
            elif (each := self._check(given, fields[key].type, f"{path}.{key}")) is not _FAULTY:
                sound[key] = each
        for key, each in fields.items():
            if each.required and key not in value:
                self._note(f"{path}.{key}", "is missing")
        return sound

    def _note(self, path: str, cause: str) -> None:
        self.faults.append(f"{path.removeprefix('.')}: {cause}" if path else cause)


def _cause(error: ValueError, value: Any) -> str:
    if str(error).startswith("Expected `str") and isinstance(value, int | float):
        return f"must be text, but reads as {msgspec.json.encode(value).decode()}; put it in quotes"
    return describe(error)


def _unwrapped(shape: Any) -> Any:
    """The type without its constraints, and without None."""
    if get_origin(shape) is Annotated:
        return _unwrapped(get_args(shape)[0])
    if get_origin(shape) in (Union, UnionType):
        others = [each for each in get_args(shape) if each is not NoneType]
        return _unwrapped(others[0]) if len(others) == 1 else None
    return shape if get_origin(shape) in (None, dict, list, tuple, frozenset) else None
