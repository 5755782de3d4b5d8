"""Asks each service how it is."""

import asyncio
import re
from collections.abc import Sequence

import aiohttp

from moorage.errors import UserError
from moorage.state.replica import Replica
from moorage.views.tables import Row

TIMEOUT = aiohttp.ClientTimeout(total=1.5)


def parse_services(flags: Sequence[str]) -> list[tuple[str, str]]:
    services = []
    for flag in flags:
        found = re.fullmatch(r"([\w.-]+)=(https?://[^\s/]+)/?", flag)
        if found is None:
            raise UserError(f"--service-url: expected NAME=http://HOST:PORT, found {flag!r}")
        services.append((found[1], found[2]))
    return services


async def health(
    services: Sequence[tuple[str, str]], session: aiohttp.ClientSession, replica: Replica
) -> list[Row]:
    async def ask(name: str, url: str) -> Row:
        row: Row = {"service": name, "status": "", "seconds": "", "entriesBehind": ""}
        seen = replica.seq
        try:
            async with session.get(f"{url}/readyz", timeout=TIMEOUT) as response:
                row["status"] = (
                    "ready" if response.ok else (await response.text(errors="replace")).strip()[:300]
                )
            if name != "gateway":  # It has no state, and its metrics can be large.
                async with session.get(f"{url}/metrics", timeout=TIMEOUT) as response:
                    found = re.search(
                        r"^moorage_state_sequence ([\d.e+]+)$", await response.text(), re.MULTILINE
                    )
                row["entriesBehind"] = max(0, seen - int(float(found[1]))) if found else ""
        except (aiohttp.ClientError, TimeoutError) as error:
            row["status"] = f"not answering: {str(error) or 'timed out'}"
        return row

    own = {"service": "console", "status": replica.outage() or "ready", "seconds": "", "entriesBehind": ""}
    return [*await asyncio.gather(*(ask(name, url) for name, url in services)), own]
