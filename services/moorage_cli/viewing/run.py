"""Asks, and prints."""

import asyncio
import json
import sys
from collections.abc import Sequence
from typing import Any

import msgspec

from moorage.errors import UserError
from moorage.framework.views.explanation import Explanation
from moorage.kube.names import is_path_segment
from moorage_cli.viewing.sources import Where, open_viewer
from moorage_cli.viewing.spreadsheet import write_csv
from moorage_cli.viewing.text import explanation_lines, table_lines

FOLLOW_SECONDS = 0.5


async def run_explain(where: Where, subject: str, *, as_json: bool) -> None:
    parts = subject.split("/")
    if len(parts) > 2 or not all(map(is_path_segment, parts)):
        raise UserError(f"expected NAMESPACE/POD, found {subject!r}")
    async with open_viewer(where) as viewer:
        found = await viewer.explain(subject if len(parts) == 2 else f"default/{subject}")
    print(
        json.dumps(found, indent=2)
        if as_json
        else "\n".join(explanation_lines(msgspec.convert(found, Explanation)))
    )


async def run_state(where: Where, names: Sequence[str], search: str, limit: int, output: str) -> None:
    async with open_viewer(where) as viewer:
        # Every service is shown, or the one that is down could be cut off.
        tables = {
            name: await viewer.table(name, search=search, limit=0 if name == "lag" else limit)
            for name in names
        }
    if output == "csv":
        write_csv(tables[names[0]]["rows"], sys.stdout)
    elif output == "json":
        print(json.dumps(tables if len(names) > 1 else tables[names[0]], indent=2))
    elif len(names) == 1:
        print(_text(tables[names[0]]))
    else:
        print("\n\n".join(f"== {name}\n{_text(table)}" for name, table in tables.items()))


async def follow_decisions(where: Where, search: str, limit: int, *, as_json: bool) -> None:
    after = ""
    async with open_viewer(where) as viewer:
        while True:
            rows = (await viewer.table("decisions", search=search, limit=0 if after else limit, after=after))[
                "rows"
            ]
            if rows:
                print(
                    "\n".join(map(json.dumps, rows) if as_json else table_lines(rows, heading=not after)),
                    flush=True,
                )
                after = rows[-1]["id"]
            await asyncio.sleep(FOLLOW_SECONDS)


def _text(table: dict[str, Any]) -> str:
    rows, total = table["rows"], table["total"]
    more = [f"{len(rows)} of {total} rows; --limit 0 shows all"] if total > len(rows) else []
    return "\n".join([*table_lines(rows), *more]) if rows else "none"
