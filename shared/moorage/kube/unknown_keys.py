"""Finds misspelt keys, which the structs that read Kubernetes objects would skip."""

from collections.abc import Iterator
from typing import Any

from msgspec import inspect


def unknown_keys(value: Any, shape: type, path: str) -> Iterator[str]:
    return _walk(value, inspect.type_info(shape), path)


def _walk(value: Any, shape: inspect.Type, path: str) -> Iterator[str]:
    match shape:
        case inspect.Metadata():
            yield from _walk(value, shape.type, path)
        case inspect.UnionType():
            for each in shape.types:
                yield from _walk(value, each, path)
        case inspect.CollectionType() if isinstance(value, list):
            for index, item in enumerate(value):
                yield from _walk(item, shape.item_type, f"{path}[{index}]")
        case inspect.StructType() if isinstance(value, dict):
            fields = {field.encode_name: field.type for field in shape.fields}
            for key, item in value.items():
                yield from _walk(item, fields[key], f"{path}.{key}") if key in fields else [f"{path}.{key}"]
