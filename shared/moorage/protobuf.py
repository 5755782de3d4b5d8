"""Protobuf message classes from a table of field numbers, for protocols that ship no Python classes.

A field is written as "name type". `[]` after the type marks a list, and `{}` a map with string keys.
Fields that the table leaves out pass through unchanged.
"""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {
    "string": _Field.TYPE_STRING,
    "int": _Field.TYPE_INT64,
    "uint": _Field.TYPE_UINT64,
    "bool": _Field.TYPE_BOOL,
}


def message_pool(messages: Mapping[str, Mapping[int, str]], syntax: str) -> descriptor_pool.DescriptorPool:
    file = descriptor_pb2.FileDescriptorProto(name="moorage.proto", package="moorage", syntax=syntax)
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for number, field in fields.items():
            _add_field(message, number, *field.split())
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


def message_class(pool: descriptor_pool.DescriptorPool, name: str) -> Any:
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"moorage.{name}"))


def _add_field(message: descriptor_pb2.DescriptorProto, number: int, name: str, kind: str) -> None:
    if kind.endswith("{}"):
        entry = message.nested_type.add(name=f"{name.title()}Entry", options={"map_entry": True})
        _add_field(entry, 1, "key", "string")
        _add_field(entry, 2, "value", kind[:-2])
        kind = f"{message.name}.{entry.name}[]"
    label = _Field.LABEL_REPEATED if kind.endswith("[]") else _Field.LABEL_OPTIONAL
    field, kind = message.field.add(name=name, number=number, label=label), kind.removesuffix("[]")
    field.type = _SCALARS.get(kind, _Field.TYPE_MESSAGE)
    if kind not in _SCALARS:
        field.type_name = f".moorage.{kind}"
