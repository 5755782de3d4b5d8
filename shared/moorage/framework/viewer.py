"""Answers people's questions from one copy of the state. The console and the command line share it."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Any

import msgspec

from moorage.cluster.state import Cluster
from moorage.errors import UserError
from moorage.framework.engine import Engine
from moorage.framework.feature import FeatureSet
from moorage.framework.views.findings import some
from moorage.framework.views.freshness import Freshness, freshness
from moorage.framework.views.search import find
from moorage.framework.views.tables import LINKS, Row
from moorage.slices import in_slices
from moorage.store.decisions import KEPT, DecisionLog

FRESH_SECONDS = 1
"""However many pages are open, a table is worked out at most this often."""


class NotFoundError(UserError):
    pass


class Viewer:
    def __init__(
        self,
        features: FeatureSet,
        engine: Engine,
        cluster: Callable[[], Cluster],
        decisions: DecisionLog | None = None,
        services: Callable[[], Awaitable[list[Row]]] | None = None,
        redis_problem: Callable[[], Awaitable[str]] | None = None,
    ) -> None:
        self.features = features
        self.engine = engine
        self.cluster = cluster
        self._decisions = decisions
        self._services = services
        self._redis_problem = redis_problem
        self._tables: dict[str, tuple[float, list[Row]]] = {}
        self._turn = asyncio.Lock()

    async def freshness(self) -> Freshness:
        problem = await self._redis_problem() if self._redis_problem else ""
        return freshness(self.cluster(), problem, self.engine.config.max_state_age, time.time())

    async def explain(self, key: str) -> dict[str, Any]:
        state, cluster = await self.freshness(), self.cluster()
        found = self.features.explain(key, self.engine, cluster, time.time())
        if found is None:
            alike = find(key.rpartition("/")[2], cluster, self.features.catalog)
            others = [each.name for each in alike if each.kind == "pod" and each.is_exact]
            hint = f"Did you mean {some(others, 3)}?" if others else "It may have been deleted."
            raise NotFoundError(f"Moorage has seen no pod or PodGroup {key}. {hint}")
        if state.part:
            found.notes.insert(0, f"This is from state that is {state.age:.0f} s old: {state.problem}.")
        return dict(msgspec.to_builtins(found))

    async def table(self, name: str, *, search: str = "", limit: int = 0, after: str = "") -> dict[str, Any]:
        """`total` counts the rows that match `search`. `after` is the id of the last decision seen."""
        found = await self.linked_table(name, search=search, limit=limit, after=after)
        rows = [{column: cell for column, cell in row.items() if column != LINKS} for row in found["rows"]]
        return found | {"rows": rows}

    async def linked_table(
        self, name: str, *, search: str = "", limit: int = 0, after: str = ""
    ) -> dict[str, Any]:
        rows = await (self._decision_rows(after) if name == "decisions" else self.rows(name))
        if text := search.casefold():
            rows = [
                row
                for row in rows
                if any(isinstance(cell, str) and text in cell.casefold() for cell in row.values())
            ]
        return {"total": len(rows), "rows": (rows[-limit:] if name == "decisions" else rows[: limit or None])}

    async def rows(self, name: str) -> list[Row]:
        if name == "lag":
            state = await self.freshness()
            own = {
                "service": "state",
                "status": state.problem or "ready",
                "seconds": state.age,
                "entriesBehind": "",
            }
            return [own, *(await self._services() if self._services else ())]
        if name not in self.features.tables:
            raise NotFoundError(f"there is no table {name}")
        async with self._turn:
            until, rows = self._tables.get(name, (0, []))
            if (started := time.monotonic()) >= until:
                table = self.features.tables[name]
                rows = [
                    row
                    async for row in in_slices(table.rows(self.engine, self.cluster(), time.time()))
                    if row
                ]
                table.sort(rows)
                # A table that is slow to work out is kept for longer.
                self._tables[name] = (started + max(FRESH_SECONDS, 10 * (time.monotonic() - started)), rows)
            return rows

    async def _decision_rows(self, after: str) -> list[Row]:
        if self._decisions is None:
            raise UserError("files hold no decisions: ask a running Moorage")
        if after and not re.fullmatch(r"\d{1,18}-\d{1,18}", after, re.ASCII):
            raise UserError("after must be the id of a decision")
        return [
            {
                "id": identity,
                "time": datetime.fromtimestamp(each.at, UTC).strftime("%H:%M:%SZ"),
                "verb": each.verb,
                "subject": each.subject,
                "outcome": each.outcome,
                "rejected": "; ".join(f"{count} {reason}" for reason, count in each.reasons.items()),
            }
            for identity, each in await self._decisions.recent(KEPT, after)
        ]
