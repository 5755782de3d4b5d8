"""Protobuf messages for the CEL runtime: its syntax tree, and the types of `pod` and `node`.

The runtime serializes its syntax tree but ships no Python classes for it. The field numbers here are
those of cel/expr/syntax.proto. Fields that are left out pass through unchanged.
"""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {"string": _Field.TYPE_STRING, "int": _Field.TYPE_INT64, "bool": _Field.TYPE_BOOL}

# `[]` marks a list, and `{}` a map with string keys.
VARIABLES = {
    "pod": {
        "name": "string",
        "namespace": "string",
        "labels": "string{}",
        "annotations": "string{}",
        "requests": "int{}",
        "priority": "int",
    },
    "node": {"name": "string", "labels": "string{}", "annotations": "string{}", "allocatable": "int{}"},
}
_SYNTAX = {
    "Serialized": {2: "parsed Parsed"},
    "Parsed": {2: "expr Expr"},
    "Expr": {
        2: "id int",
        3: "constant Constant",
        4: "ident Ident",
        5: "select Select",
        6: "call Call",
        7: "list List",
        8: "map Map",
        9: "loop Loop",
    },
    "Constant": {6: "text string"},
    "Ident": {1: "name string"},
    "Select": {1: "operand Expr", 2: "field string", 3: "test_only bool"},
    "Call": {1: "target Expr", 2: "function string", 3: "args Expr[]"},
    "List": {1: "elements Expr[]"},
    "Map": {2: "entries Entry[]"},
    "Entry": {3: "key Expr", 4: "value Expr"},
    "Loop": {1: "item string", 2: "range Expr", 4: "start Expr", 5: "condition Expr", 6: "step Expr"},
}


def _pool(messages: Mapping[str, Mapping[int, str]]) -> descriptor_pool.DescriptorPool:
    file = descriptor_pb2.FileDescriptorProto(name="moorage.proto", package="moorage")
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for number, field in fields.items():
            _add_field(message, number, *field.split())
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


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


POOL = _pool(
    _SYNTAX
    | {
        variable.title(): dict(enumerate(map(" ".join, fields.items()), 1))
        for variable, fields in VARIABLES.items()
    }
)
Serialized: Any = message_factory.GetMessageClass(POOL.FindMessageTypeByName("moorage.Serialized"))
