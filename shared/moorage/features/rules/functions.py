"""The functions that Moorage adds to CEL, and the environments that declare them."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from cel_expr_python import cel

from moorage.cluster.quantity import amount
from moorage.features.rules.messages import POOL, VARIABLES

MAX_ARGUMENTS = 32
"""The most arguments that `min` and `max` take. CEL declares each number of arguments apart."""
EXTREMES = {"min": min, "max": max}
AMOUNTS = {"quantity": partial(amount, ""), "millicores": partial(amount, "cpu")}

_DYN, _LIST, _INT = cel.Type.DYN, cel.Type.LIST, cel.Type.INT
_QUANTITIES = (cel.Type.STRING, _INT, cel.Type.UINT, cel.Type.DOUBLE)


@cache
def checking_environment() -> cel.Env:
    """An environment for type checks. It declares the variables and functions, and runs nothing."""
    arities = [[_LIST], *([_DYN] * count for count in range(2, MAX_ARGUMENTS + 1))]
    return cel.NewEnv(
        POOL,
        variables={name: cel.Type(f"moorage.{name.title()}") for name in VARIABLES},
        functions=[
            *(declare(name, _DYN, arities) for name in EXTREMES),
            *(declare(name, _INT, [[each] for each in _QUANTITIES]) for name in AMOUNTS),
        ],
    )


def implementations() -> list[cel.FunctionDecl]:
    """Here `min` and `max` take one list. `Program` puts their arguments in one."""
    return [
        *(declare(name, _DYN, [[_LIST]], partial(_extreme, name)) for name in EXTREMES),
        *(declare(name, _INT, [[each] for each in _QUANTITIES], read) for name, read in AMOUNTS.items()),
    ]


def declare(
    name: str, result: cel.Type, signatures: Sequence[Sequence[cel.Type]], function: Any = None
) -> cel.FunctionDecl:
    overloads = [
        cel.Overload(f"{name}_{number}", result, parameters, impl=function)
        for number, parameters in enumerate(signatures)
    ]
    return cel.FunctionDecl(name, overloads)


def _extreme(name: str, numbers: Sequence[Any]) -> Any:
    if not numbers or any(type(each) not in (int, float) for each in numbers):
        raise ValueError(f"{name} needs numbers, and at least one")
    return EXTREMES[name](numbers)
