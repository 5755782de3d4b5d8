"""Local storage: the kinds of record."""

from typing import Any

from moorage.model.kind import Kind

STORAGE_KINDS: tuple[Kind[Any], ...] = ()
