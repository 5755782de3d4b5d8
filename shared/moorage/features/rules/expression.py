"""One compiled CEL expression, with its answers cached by input."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

Input = bytes
"""The fields of a pod or node that an expression reads, as JSON.

A pod can have thousands of labels. Bytes keep their hash, so looking up each node's answer stays cheap.
"""

MAX_ANSWERS = 8192
_CHANGES_WITH_EACH_TRY = "moorage.dev/woken-at"

_encode = msgspec.json.Encoder(order="sorted").encode
decode_input = msgspec.json.Decoder(dict[str, Any]).decode


class Expression:
    def __init__(self, source: str, *, is_condition: bool) -> None:
        """Raises ValueError with the cause."""
        # A cluster without rules need not load the runtime.
        from moorage.features.rules.program import Program

        self._program = Program(source, is_condition=is_condition)
        self._answers: OrderedDict[tuple[Input, Input], Any] = OrderedDict()

    def check_is_simple(self) -> None:
        """A limit needs every pod's amount at once, so an amount cannot be postponed. Raises ValueError."""
        if self._program.reads["node"]:
            raise ValueError("it may read only pod, not node")
        if self._program.may_be_costly:
            raise ValueError("it may not use matches, or a loop such as exists")

    def input(self, variable: str, subject: object) -> Input:
        found = {}
        for field, keys in self._program.reads[variable].items():
            value = getattr(subject, field)
            if isinstance(value, Mapping):
                wanted = value.keys() - {_CHANGES_WITH_EACH_TRY} if keys is None else value.keys() & keys
                value = {key: value[key] for key in wanted}
            found[field] = value
        return _encode(found)

    def known(self, pod: Input, node: Input) -> Any:
        """What `evaluate` gave for these inputs, or None."""
        answer = self._answers.get((pod, node))
        if answer is not None:
            self._answers.move_to_end((pod, node))
        return answer

    def evaluate(self, pod: Input, node: Input, clock: Callable[[], float]) -> Any:
        """The value, or a rejection that says why there is none."""
        answer = self._program.run({"pod": _variable(pod), "node": _variable(node)}, clock)
        self._answers[pod, node] = answer
        if len(self._answers) > MAX_ANSWERS:
            self._answers.popitem(last=False)
        return answer


def _variable(given: Input) -> dict[str, Any]:
    """The runtime cuts a string at its first NUL, which would hide the rest of an annotation from a rule."""
    fields = decode_input(given)
    if annotations := fields.get("annotations"):
        fields["annotations"] = {key: text.replace("\0", "\ufffd") for key, text in annotations.items()}
    return fields
