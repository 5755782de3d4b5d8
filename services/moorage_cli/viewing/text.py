"""Explanations and tables as plain text."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from moorage.cluster.quantity import show_amount
from moorage.framework.views.explanation import Example, Explanation, Reason
from moorage.printable import printable

WIDTH = 100


def table_lines(rows: Sequence[Mapping[str, Any]], *, heading: bool = True) -> Iterator[str]:
    columns = [name for name in rows[0] if name != "id"]
    cells = [[printable(re.sub("(?<=[a-z])(?=[A-Z])", " ", name).upper()) for name in columns]] * heading + [
        [_cell(row[name]) for name in columns] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        yield "   ".join(text.ljust(width) for text, width in zip(line, widths, strict=True)).rstrip()


def explanation_lines(found: Explanation) -> Iterator[str]:
    yield from _wrapped(f"{found.subject}: {found.summary}", "")
    scores = [{"node": each.node, "total": each.total, **each.policies} for each in found.scores]
    holds = [{"pod": each.pod, "seconds": each.seconds, "holds": each.holds} for each in found.holds]
    is_placed = found.verdict == "placed"
    sections = {
        "Policies that it breaks" if is_placed else f"Nodes rejected, of {found.nodes}": [
            line for reason in found.reasons for line in _reason_lines(reason)
        ],
        "Audited policies would reject": [line for reason in found.audits for line in _reason_lines(reason)],
        "Holds in the way": [f"  {line}" for line in table_lines(holds)] if holds else [],
        "Best nodes": [f"  {line}" for line in table_lines(scores)] if scores else [],
        "What to do" if is_placed else "What would make it fit": [
            line for remedy in found.remedies for line in _wrapped(remedy, "  - ")
        ],
        "The scheduler last said": _wrapped(found.scheduler_says, "  "),
        "Note": [line for note in found.notes for line in _wrapped(note, "  ")],
    }
    for title, lines in sections.items():
        if lines:
            yield from ("", f"{title}:", *lines)


def _reason_lines(reason: Reason) -> Iterator[str]:
    yield from _wrapped(f"{reason.reason} [{reason.policy}]", f"{reason.count:>6}  ")
    for example in reason.examples:
        yield from _wrapped(_example(example), " " * 10)


def _example(example: Example) -> str:
    more = example.count - len(example.nodes)
    names = ", ".join(example.nodes) + (f" and {more} more" if more else "")
    return f"{example.detail} ({names})" if example.detail else names


def _wrapped(text: str, lead: str) -> list[str]:
    return textwrap.wrap(
        printable(text),
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_on_hyphens=False,
        break_long_words=False,
    )


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return "/".join(show_amount(value["resource"], value[each]) for each in ("used", "of"))
    return printable(str(value))
