"""Parses and type-checks a CEL expression, and words the runtime's errors for a condition."""

import re
from typing import Any

from cel_expr_python import cel

from moorage.features.rules.functions import checking_environment
from moorage.features.rules.messages import VARIABLES, Serialized
from moorage.features.rules.tree import value_bytes

MAX_LENGTH = 2048
"""The CRD has the same limit. A cluster file has not been through it."""

_ERROR = re.compile(r"^(?:INVALID_ARGUMENT: )?ERROR: <input>:(.*)", re.MULTILINE)
_RUNS_ANYWAY = re.compile(
    r"no matching overload for '(?:(?:_==_|_!=_|_\?_:_)'|@in' applied to '\(.*, (?:list|map)\("
    r"|_[<>]=?_' applied to '\((?:int|uint|double), (?:int|uint|double)\))"
)
"""The checker refuses `2 > 1.5` and `a ? 1 : 0.5` for their mixed types, but CEL defines their values."""


def checked(source: str) -> tuple[Any, cel.Type]:
    """The syntax tree, and the type of the result. Raises ValueError with the cause."""
    if len(source) > MAX_LENGTH:
        raise ValueError(f"it is longer than {MAX_LENGTH} characters")
    environment = checking_environment()
    try:
        tree = Serialized.FromString(environment.compile(source, disable_check=True).serialize())
    except RuntimeError as error:
        raise ValueError(_reworded(next(iter(_ERROR.findall(str(error))), str(error)))) from None
    value_bytes(tree.parsed.expr, {})  # First, as the types of such values grow as fast as they do.
    try:
        return tree, environment.compile(source).return_type()
    except RuntimeError as error:
        for cause in _ERROR.findall(str(error)) or [str(error)]:
            if not _RUNS_ANYWAY.search(cause):
                raise ValueError(_reworded(cause)) from None
        return tree, cel.Type.DYN


def _reworded(cause: str) -> str:
    if unknown := re.search(r"undefined field '(\w+)' not found in struct 'moorage\.(Pod|Node)'", cause):
        variable = unknown[2].lower()
        return f"{variable}.{unknown[1]} does not exist; there are {', '.join(VARIABLES[variable])}"
    if "recursion limit" in cause:
        return "it nests deeper than 32, where each operator of a chain such as a + b + c is one level"
    return cause.removesuffix(" (in container '')")[:200]
