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
from moorage.framework.views.explain import explain
from moorage.framework.views.tables import Row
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
    ) -> None:
        self._features = features
        self._engine = engine
        self._cluster = cluster
        self._decisions = decisions
        self._services = services
        self._tables: dict[str, tuple[float, list[Row]]] = {}
        self._turn = asyncio.Lock()

    async def explain(self, key: str) -> dict[str, Any]:
        cluster, now = self._cluster(), time.time()
        found = explain(key, self._engine, cluster, now, self._features.explainers, self._features.notes)
        if found is None:
            raise NotFoundError(f"Moorage has seen no pod or PodGroup {key}")
        if cluster.source and (age := now - cluster.source.current_at) > self._engine.config.max_state_age:
            found.notes.insert(
                0, f"This is from state that is {age:.0f} s old, on which Moorage grants nothing."
            )
        return dict(msgspec.to_builtins(found))

    async def table(self, name: str, *, search: str = "", limit: int = 0, after: str = "") -> dict[str, Any]:
        """`total` counts the rows that match `search`. `after` is the id of the last decision seen."""
        rows = await (self._decision_rows(after) if name == "decisions" else self._rows(name))
        if search:
            rows = [
                row for row in rows if any(isinstance(cell, str) and search in cell for cell in row.values())
            ]
        return {"total": len(rows), "rows": (rows[-limit:] if name == "decisions" else rows[: limit or None])}

    async def _rows(self, name: str) -> list[Row]:
        if name == "lag":
            return [self._lag(), *(await self._services() if self._services else ())]
        if name not in self._features.tables:
            raise NotFoundError(f"there is no table {name}")
        async with self._turn:
            until, rows = self._tables.get(name, (0, []))
            if (started := time.monotonic()) >= until:
                table = self._features.tables[name]
                rows = [
                    row async for row in in_slices(table.rows(self._engine, self._cluster(), time.time()))
                ]
                table.sort(rows)
                # A table that is slow to work out is kept for longer.
                self._tables[name] = (started + max(FRESH_SECONDS, 10 * (time.monotonic() - started)), rows)
            return rows

    def _lag(self) -> Row:
        source = self._cluster().source
        age = max(0, time.time() - source.current_at) if source else 0
        if source is None or age > self._engine.config.max_state_age:
            problem = (source and source.problem) or "no watcher is publishing"
        else:
            problem = source.problem or ("" if source.phase == "open" else source.phase)
        return {
            "service": "state",
            "status": problem or "ready",
            "seconds": round(age, 1),
            "entriesBehind": "",
        }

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
