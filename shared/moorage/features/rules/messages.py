"""Protobuf messages for the CEL runtime: its syntax tree, and the types of `pod` and `node`.

The runtime serializes its syntax tree but ships no Python classes for it. The field numbers here are
those of cel/expr/syntax.proto.
"""

from moorage.protobuf import message_class, message_pool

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


POOL = message_pool(
    _SYNTAX
    | {
        variable.title(): dict(enumerate(map(" ".join, fields.items()), 1))
        for variable, fields in VARIABLES.items()
    },
    "proto2",
)
Serialized = message_class(POOL, "Serialized")
