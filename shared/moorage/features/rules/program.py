"""Runs a CEL expression, and stops one evaluation that takes too long.

The runtime cannot be interrupted. It limits the iterations of loops but not what each costs, and it
compiles a regular expression again at every call. So the syntax tree is edited before it runs: each
loop asks `Stopwatch` whether to go on, and `matches` uses compiled patterns of a bounded size.
"""

from collections.abc import Callable, Mapping
from typing import Any

import re2
from cel_expr_python import cel

from moorage.cluster.rejection import Rejection
from moorage.features.rules.checking import checked
from moorage.features.rules.functions import EXTREMES, declare, implementations
from moorage.features.rules.messages import VARIABLES
from moorage.features.rules.tree import Expr, children, reads, text_of, walk

MAX_SECONDS = 0.1
MAX_PATTERN_SIZE = 300_000
"""The most RE2 instructions in an expression's literal patterns. Compiling that many takes 0.25 s."""
MAX_MATCH_STEPS = 8_000_000
"""A pattern's instructions times the length of the text. At worst that many take about `MAX_SECONDS`."""
LITERAL_PATTERN_BYTES = 2**22
COMPUTED_PATTERN_BYTES = 2**18
"""A pattern can come from a pod's annotation, and is then compiled during a call."""

MISSING = "reads a key that is missing"
FAILED = "cannot be evaluated"
TOO_COSTLY = "is too costly to evaluate"


class Stopwatch:
    """Times one evaluation. Its longest step does not count, since that may be a garbage collection."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.stopped = ""
        """Why the evaluation was cut short. Its value then means nothing."""
        self._clock = clock
        self._start = self._last = clock()
        self._longest = 0.0

    def may_go_on(self) -> bool:
        now = self._clock()
        self._longest, self._last = max(self._longest, now - self._last), now
        if now - self._start - self._longest > MAX_SECONDS:
            self.stopped = f"it takes more than {MAX_SECONDS} s for one node"
        return not self.stopped


class Program:
    def __init__(self, source: str, *, is_condition: bool) -> None:
        """Raises ValueError with the cause."""
        tree, result = checked(source)
        self._results: tuple[type, ...] = (bool,) if is_condition else (int, float)
        self._expected = "true or false" if is_condition else "a number"
        allowed = [cel.Type.BOOL] if is_condition else [cel.Type.INT, cel.Type.UINT, cel.Type.DOUBLE]
        if result not in [*allowed, cel.Type.DYN]:
            raise ValueError(f"it gives {result.name().lower()}, not {self._expected}")
        self.reads = {variable: reads(tree.parsed.expr, variable) for variable in VARIABLES}
        self.may_be_costly = any(
            each.HasField("loop") or each.call.function == "matches" for each in walk(tree.parsed.expr)
        )
        self._metering = _Metering()
        self._metering.add_to(tree.parsed.expr)
        environment = cel.NewEnv(
            variables=dict.fromkeys(VARIABLES, cel.Type.MAP),
            functions=[*implementations(), *self._metering.functions()],
        )
        self._runnable = environment.deserialize(tree.SerializeToString())

    def run(self, variables: Mapping[str, Any], clock: Callable[[], float]) -> Any:
        """The value, or a rejection that says why there is none."""
        self._metering.stopwatch = stopwatch = Stopwatch(clock)
        try:
            result = self._runnable.eval(data=variables)
        except RuntimeError as error:
            if "Iteration budget" in str(error):
                return Rejection(TOO_COSTLY, "its loops take more than 10,000 steps")
            return _failure(str(error))
        if stopwatch.stopped:
            return Rejection(TOO_COSTLY, stopwatch.stopped)
        value = result.value()
        if type(value) in self._results:
            return value
        if result.type() == cel.Type.ERROR:
            return _failure(value)
        return Rejection(FAILED, f"it gives {result.type().name().lower()}, not {self._expected}")


class _Metering:
    def __init__(self) -> None:
        self.stopwatch = Stopwatch(float)
        self._patterns: dict[str, Any] = {}

    def functions(self) -> list[cel.FunctionDecl]:
        text, truth = cel.Type.STRING, cel.Type.BOOL
        return [
            declare("may_go_on", truth, [[truth]], self._may_go_on),
            declare("bounded_matches", truth, [[text, text]], self._matches),
        ]

    def add_to(self, root: Expr) -> None:
        """Edits the tree, from its leaves up."""
        for expr in reversed(list(walk(root))):
            if expr.HasField("loop"):
                _call(expr.loop.condition, "may_go_on", [expr.loop.condition])
            elif expr.call.function == "matches":
                self._compile_literal(text_of(expr.call.args[-1]))
                _call(expr, "bounded_matches", children(expr))
            elif expr.call.function in EXTREMES and len(expr.call.args) > 1:
                _call(expr, expr.call.function, [type(expr)(list={"elements": children(expr)})])

    def _compile_literal(self, pattern: str | None) -> None:
        if pattern is not None:
            self._patterns[pattern] = _compile(pattern, LITERAL_PATTERN_BYTES)
            if sum(each.programsize for each in self._patterns.values()) > MAX_PATTERN_SIZE:
                raise ValueError("its regular expressions are too large")

    def _may_go_on(self, condition: bool) -> bool:
        return condition and self.stopwatch.may_go_on()

    def _matches(self, text: str, pattern: str) -> bool:
        if not self.stopwatch.may_go_on():
            return False
        compiled = self._patterns.get(pattern) or _compile(pattern, COMPUTED_PATTERN_BYTES)
        if compiled.programsize * len(text) > MAX_MATCH_STEPS:
            self.stopwatch.stopped = "a regular expression is too large for a text that long"
            return False
        return compiled.search(text.encode()) is not None


def _call(expr: Expr, function: str, arguments: list[Expr]) -> None:
    """Replaces a node with a call."""
    expr.CopyFrom(type(expr)(id=expr.id, call={"function": function, "args": arguments}))


def _compile(pattern: str, max_bytes: int) -> Any:
    options = re2.Options()
    options.max_mem, options.log_errors, options.never_capture = max_bytes, False, True
    try:
        return re2.compile(pattern.encode(), options)  # On bytes, a search converts no offsets.
    except re2.error as error:
        raise ValueError(
            f"invalid regular expression: {error.args[0].decode(errors='replace'):.150}"
        ) from None


def _failure(message: str) -> Rejection:
    cause = message.partition(": ")[2].partition("\n")[0]
    if cause.startswith("Key not found in map"):
        return Rejection(MISSING, cause.partition(" : ")[2].strip('"')[:100])
    return Rejection(FAILED, cause.removeprefix("ValueError: ")[:200])
