"""Asks each service how it is."""

import asyncio
import re
from collections.abc import Sequence
from urllib.parse import urlsplit

import aiohttp

from moorage.errors import UserError
from moorage.framework.views.tables import Row
from moorage.service.discovery import Discovery
from moorage.store.client import Store, StoreError
from moorage.store.replica import Replica

TIMEOUT = aiohttp.ClientTimeout(total=1.5)


Service = tuple[str, Discovery]


def parse_services(flags: Sequence[str]) -> list[Service]:
    services = []
    for flag in flags:
        found = re.fullmatch(r"([\w.-]+)=((?:dns\+)?https?://[^\s/]+)/?", flag)
        if found is None:
            raise UserError(f"--service-url: expected NAME=http://HOST:PORT, found {flag!r}")
        services.append((found[1], Discovery("--service-url", [found[2]])))
    return services


async def follow_services(services: Sequence[Service]) -> None:
    """Keep the replicas of each `dns+` name current, for as long as the console runs."""

    async def follow(replicas: Discovery) -> None:
        async for _ in replicas.follow():
            pass

    await asyncio.gather(*(follow(replicas) for _, replicas in services), asyncio.Event().wait())


async def redis_problem(store: Store) -> str:
    try:
        async with asyncio.timeout(TIMEOUT.total):
            await store.position()
    except (StoreError, TimeoutError) as error:
        return str(error) or "Redis is unreachable: timed out"
    return ""


async def health(
    services: Sequence[Service], session: aiohttp.ClientSession, store: Store, replica: Replica
) -> list[Row]:
    async def ask_all(name: str, replicas: Discovery) -> list[Row]:
        urls = replicas.urls()
        titles = [f"{name} {urlsplit(url).hostname}" if len(urls) > 1 else name for url in urls]
        return await asyncio.gather(*map(ask, titles, urls)) or [_row(name, replicas.problem)]

    async def ask(name: str, url: str) -> Row:
        row, seen = _row(name, ""), replica.seq
        try:
            async with session.get(f"{url}/readyz", timeout=TIMEOUT) as response:
                row["status"] = (
                    "ready" if response.ok else (await response.text(errors="replace")).strip()[:300]
                )
            if not name.startswith("gateway"):  # It has no state, and its metrics can be large.
                async with session.get(f"{url}/metrics", timeout=TIMEOUT) as response:
                    found = re.search(
                        r"^moorage_state_sequence ([\d.e+]+)$", await response.text(), re.MULTILINE
                    )
                row["entriesBehind"] = max(0, seen - int(float(found[1]))) if found else ""
        except (aiohttp.ClientError, TimeoutError) as error:
            row["status"] = f"not answering: {str(error) or 'timed out'}"
        return row

    async def ask_redis() -> list[Row]:
        return [_row("redis", await redis_problem(store) or "ready")]

    asked = await asyncio.gather(ask_redis(), *(ask_all(*each) for each in services))
    return [*(row for rows in asked for row in rows), _row("console", replica.outage() or "ready")]


def _row(service: str, status: str) -> Row:
    return {"service": service, "status": status, "seconds": "", "entriesBehind": ""}
