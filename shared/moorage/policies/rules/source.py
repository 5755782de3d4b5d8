"""What a CEL expression reads, and whether it is small enough, from its tokens.

The CEL library exposes no syntax tree and has no limit on cost, so both are worked out here.
"""

import re
from collections.abc import Mapping, Sequence

LONGEST = 2048
MOST_TOKENS = 400
DEEPEST = 16
MOST_LOOPS = 4

FIELDS = {
    "pod": ("name", "namespace", "labels", "annotations", "requests", "priority"),
    "node": ("name", "labels", "annotations", "allocatable"),
}
LOOPS = ("all", "exists", "exists_one", "existsOne", "filter", "map")

Reads = Mapping[str, frozenset[str] | None]
"""By field: the keys that are read from it, or None for all of it."""

_TOKEN = re.compile(
    r"""//[^\n]*|[bB]?[rR](?:\"{3}.*?\"{3}|'{3}.*?'{3}|"[^"]*"|'[^']*')"""
    r"""|[bB]?(?:\"{3}(?:\\.|[^\\])*?\"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|\w+|\S""",
    re.DOTALL,
)
_PLAIN_STRING = re.compile(r""""([^"\\]*)"|'([^'\\]*)'""")


def tokens_of(source: str) -> list[str]:
    """Raises ValueError if the expression could stall a worker."""
    if len(source) > LONGEST:
        raise ValueError(f"it is longer than {LONGEST} characters")
    tokens = [token for token in _TOKEN.findall(source) if not token.startswith("//")]
    if len(tokens) > MOST_TOKENS:
        raise ValueError(f"it has more than {MOST_TOKENS} tokens")
    opened: list[bool] = []  # For each open bracket, whether it is a loop's.
    loops = []
    for before, token in zip(["", *tokens], tokens, strict=False):
        if token in ("(", "[", "{"):
            is_loop = token == "(" and before in LOOPS
            if is_loop and any(opened):
                raise ValueError(f"{before} is inside another loop")
            loops += [before] * is_loop
            opened.append(is_loop)
            if len(opened) > DEEPEST:
                raise ValueError(f"it nests deeper than {DEEPEST}")
        elif token in (")", "]", "}") and opened:
            opened.pop()
    # Each map can multiply the size of the value before it.
    if len(loops) > MOST_LOOPS or loops.count("map") > 1:
        raise ValueError(f"it has more than {MOST_LOOPS} loops, or more than one map")
    return tokens


def loop_variables(tokens: Sequence[str]) -> set[str]:
    return {
        name
        for loop, bracket, name in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if loop in LOOPS and bracket == "("
    }


def reads(tokens: Sequence[str], variable: str) -> Reads:
    """Pods and nodes that agree on these get the same answer. Raises ValueError for an unknown field."""
    found: dict[str, frozenset[str] | None] = {}
    padded = ["", "", *tokens, "", "", "", "", ""]
    for at in (at for at, token in enumerate(padded) if token == variable and padded[at - 1] != "."):
        dot, field, opening, literal, closing = padded[at + 1 : at + 6]
        if dot != "." or field not in FIELDS[variable]:
            named = f"{variable}.{field} does not exist" if dot == "." else f"{variable} needs a field"
            raise ValueError(f"{named}; there are {', '.join(FIELDS[variable])}")
        is_membership = (
            padded[at - 1] == "in" and opening not in (".", "[") and padded[at - 3] not in ("+", "-")
        )
        key = _PLAIN_STRING.fullmatch(
            literal if (opening, closing) == ("[", "]") else padded[at - 2] * is_membership
        )
        known = found.get(field, frozenset())
        found[field] = None if key is None or known is None else known | {key[0][1:-1]}
    return found
