"""A table as CSV."""

import csv
import re
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

from moorage.printable import printable

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_STAYS_TEXT = re.compile(
    rf"(?!(true|false)$|({_MONTHS})[a-z]*[-./ ]?\d)[a-z].*|\d{{4}}-\d\d-\d\dT[\d:]{{8}}Z|",
    re.IGNORECASE | re.ASCII,
)
"""A spreadsheet takes much else for a formula, a number, a date or a truth value, even in quotes."""


def write_csv(rows: Sequence[Mapping[str, Any]], file: TextIO) -> None:
    flat = [_flattened(row) for row in rows]
    writer = csv.DictWriter(file, list(dict.fromkeys(name for row in flat for name in row)))
    if flat:
        writer.writeheader()
    writer.writerows(flat)


def _flattened(row: Mapping[str, Any]) -> dict[str, Any]:
    """A gauge becomes two columns of numbers, with CPU in cores."""
    cells: dict[str, Any] = {}
    for name, value in row.items():
        if isinstance(value, dict):
            used, most = (
                value[each] / 1000 if value["resource"] == "cpu" else value[each] for each in ("used", "of")
            )
            cells |= {name: used, f"{name} limit": most}
        elif isinstance(value, str):
            cells[name] = printable(value) if _STAYS_TEXT.fullmatch(value) else f"'{printable(value)}"
        else:
            cells[name] = value
    return cells
