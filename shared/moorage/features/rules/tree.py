"""Reads a CEL syntax tree: which inputs the expression uses, and how large its values can grow."""

from collections.abc import Iterator, Mapping
from typing import Any

from moorage.features.rules.messages import VARIABLES

Expr = Any
"""A node of the tree. See `messages.py`."""

Reads = dict[str, frozenset[str] | None]
"""The keys that an expression reads from each field, or None if it reads the whole field."""

INPUT_BYTES = 2048
"""The longest string that a pod or node supplies."""
MAX_VALUE_BYTES = 2**20


def children(expr: Expr) -> list[Expr]:
    if expr.HasField("select"):
        return [expr.select.operand]
    if expr.HasField("call"):
        return [expr.call.target, *expr.call.args] if expr.call.HasField("target") else list(expr.call.args)
    if expr.HasField("loop"):
        return [expr.loop.range, expr.loop.start, expr.loop.condition, expr.loop.step]
    return [*expr.list.elements, *(part for entry in expr.map.entries for part in (entry.key, entry.value))]


def walk(expr: Expr) -> Iterator[Expr]:
    yield expr
    for child in children(expr):
        yield from walk(child)


def text_of(expr: Expr) -> str | None:
    """The value of a string literal."""
    return expr.constant.text if expr.constant.HasField("text") else None


def reads(expr: Expr, variable: str) -> Reads:
    """Pods or nodes that agree on these get the same answer."""
    found: Reads = {}
    for field, key in _reads(expr, variable):
        known = found.get(field, frozenset())
        found[field] = None if key is None or known is None else known | {key}
    return found


def _reads(expr: Expr, variable: str) -> Iterator[tuple[str, str | None]]:
    container, key = _lookup(expr)
    if key is not None and container.select.operand.ident.name == variable:
        yield container.select.field, key
    elif expr.select.operand.ident.name == variable:
        yield expr.select.field, None
    elif expr.ident.name == variable:
        yield from ((field, None) for field in VARIABLES[variable])
    else:
        # Inside a loop whose item has the variable's name, that name means the item.
        for child in [expr.loop.range] if expr.loop.item == variable else children(expr):
            yield from _reads(child, variable)


def _lookup(expr: Expr) -> tuple[Expr, str | None]:
    """The map and the key of `map.key`, `has(map.key)`, `map["key"]` or `"key" in map`."""
    if expr.HasField("select"):
        return expr.select.operand, expr.select.field
    if expr.call.function == "_[_]":
        return expr.call.args[0], text_of(expr.call.args[1])
    if expr.call.function == "@in":
        return expr.call.args[1], text_of(expr.call.args[0])
    return expr, None


def value_bytes(expr: Expr, items: Mapping[str, int]) -> int:
    """The most bytes that the value can have, counting one element of an input or of a loop's result.

    Raises ValueError if that is too many. Loops such as `map(a, a + a)` double a value at each step, so
    a short chain of them would use up a worker's memory. `items` has the size of each loop variable.
    """
    if expr.HasField("loop"):
        item = value_bytes(expr.loop.range, items)
        return value_bytes(expr.loop.step, {**items, expr.loop.item: item})
    if expr.HasField("ident"):
        return items.get(expr.ident.name, INPUT_BYTES if expr.ident.name in VARIABLES else 1)
    sizes = [value_bytes(child, items) for child in children(expr)]
    if expr.call.function in ("_?_:_", "_[_]", "dyn", "string", "bytes") or expr.HasField("select"):
        return max(sizes, default=1)
    if expr.HasField("call") and expr.call.function != "_+_":
        return 1  # Every other function gives a number, a time or a truth value.
    size: int = 1 + sum(sizes) + expr.constant.ByteSize()
    if size > MAX_VALUE_BYTES:
        raise ValueError("it could build a value of more than 1Mi")
    return size
