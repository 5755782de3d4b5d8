"""One compiled CEL expression, with its answers cached by input."""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any

from moorage.model.policy import Rejection
from moorage.model.quantity import amount
from moorage.policies.rules.source import LOOPS, Reads, loop_variables, reads, tokens_of

Input = tuple[tuple[str, Hashable], ...]
"""The fields of a pod or node that an expression reads. A map is a tuple of its items."""

FUNCTIONS = (
    *("size", "contains", "startsWith", "endsWith", "matches", "has", "min", "max"),
    *("int", "uint", "double", "string", "duration", "timestamp", "quantity", "millicores"),
    *LOOPS,
)
MISSING = "reads a key that is missing"
FAILED = "cannot be evaluated"

_OWN_FUNCTIONS = {"quantity": lambda text: amount("", text), "millicores": lambda text: amount("cpu", text)}
_CHANGES_WITH_EACH_TRY = "moorage.dev/woken-at"


class Expression:
    def __init__(self, source: str, result: tuple[type, ...]) -> None:
        """Raises ValueError with the cause."""
        import cel  # It costs 0.4 s and 31 MiB, which a cluster without rules need not pay.

        tokens = tokens_of(source)
        try:
            self._program = cel.compile(source)
        except ValueError as error:
            raise ValueError(
                str(error).partition("<input>:")[2].partition("\n")[0][:200] or "it does not parse"
            ) from None
        if unknown := sorted(set(self._program.variables()) - {"pod", "node"} - loop_variables(tokens)):
            raise ValueError(f"{unknown[0]} is unknown; there are pod and node")
        if unknown := [
            name for name in self._program.functions() if name[0].isalpha() and name not in FUNCTIONS
        ]:
            raise ValueError(f"the function {unknown[0]} is unknown")
        self.reads = {variable: reads(tokens, variable) for variable in ("pod", "node")}
        self._context = cel.Context
        self._result = result
        self.evaluate = lru_cache(maxsize=8192)(self._evaluate)
        # Without inputs, a failure can only be the expression's own.
        if not any(self.reads.values()) and isinstance(constant := self.evaluate((), ()), Rejection):
            raise ValueError(constant.detail)

    def input(self, variable: str, subject: object) -> Input:
        return _input(self.reads[variable], subject)

    def _evaluate(self, pod: Input, node: Input) -> Any:
        """The value, or a rejection that says why there is none."""
        variables = {"pod": _as_value(pod), "node": _as_value(node)}
        try:
            value = self._program.execute(self._context(variables, _OWN_FUNCTIONS))
        except KeyError as error:
            return Rejection(MISSING, f"{error.args[0]!s:.100}")
        except Exception as error:  # The library raises half a dozen builtin kinds.
            return Rejection(FAILED, f"{error!s:.200}".partition(". Check ")[0])
        if type(value) not in self._result:
            return Rejection(
                FAILED,
                f"it gives {value!r:.40}, not {'true or false' if bool in self._result else 'a number'}",
            )
        return value


def _input(fields: Reads, subject: object) -> Input:
    found = []
    for field, keys in fields.items():
        value = getattr(subject, field)
        if isinstance(value, Mapping):
            wanted = value.keys() - {_CHANGES_WITH_EACH_TRY} if keys is None else value.keys() & keys
            value = tuple(sorted((key, value[key]) for key in wanted))
        found.append((field, value))
    return tuple(found)


def _as_value(fields: Input) -> dict[str, Any]:
    return {field: dict(value) if isinstance(value, tuple) else value for field, value in fields}
