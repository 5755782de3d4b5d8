"""Where answers come from: files, Redis, or a running console."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import aiohttp
import msgspec

from moorage.cluster.kinds import SOURCE, SOURCE_KEY
from moorage.cluster.sampling import fold_samples
from moorage.cluster.source import SourceStatus
from moorage.cluster.state import Cluster
from moorage.errors import UserError
from moorage.features.registry import FEATURES, KINDS, load_config, read_records
from moorage.framework.clocks import command_engine
from moorage.framework.config import Config
from moorage.framework.viewer import Viewer
from moorage.service.logs import configure_logging
from moorage.store.client import Store, StoreError
from moorage.store.replica import Replica
from moorage_cli.errors import CommandError
from moorage_console.access import token_from_environment

DEFAULT_CONSOLE = "http://127.0.0.1:8714"


@dataclass(frozen=True)
class Where:
    """The places to read from, in order of precedence. The console has the services' own settings."""

    cluster: Sequence[Path]
    console_url: str | None
    redis_url: str | None
    config: Path | None


class Console:
    """A running console, asked as a `Viewer` is."""

    def __init__(self, url: str, session: aiohttp.ClientSession) -> None:
        self._url = url.rstrip("/")
        self._session = session

    async def explain(self, key: str) -> dict[str, Any]:
        return await self._get("explain/" + "/".join(quote(part, safe="") for part in key.split("/")), {})

    async def table(self, name: str, *, search: str = "", limit: int = 0, after: str = "") -> dict[str, Any]:
        return await self._get(f"state/{name}", {"search": search, "limit": str(limit), "after": after})

    async def _get(self, path: str, query: dict[str, str]) -> dict[str, Any]:
        token = token_from_environment()
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            async with self._session.get(
                f"{self._url}/api/{path}", params=query, headers=headers
            ) as response:
                body = await response.read()
            if response.status == 401:
                raise UserError("the console needs its token in MOORAGE_CONSOLE_TOKEN")
            if not response.ok:
                raise (UserError if response.status < 500 else CommandError)(
                    body[:300].decode(errors="replace").strip()
                )
            return msgspec.json.decode(body, type=dict[str, Any])
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError) as error:
            ways = "pass --console-url, --redis-url or --cluster"
            raise CommandError(
                f"no console answers at {self._url} ({type(error).__name__}); {ways}"
            ) from None


@asynccontextmanager
async def open_viewer(where: Where) -> AsyncIterator[Viewer | Console]:
    configure_logging("cli", "error", "console")
    if where.cluster:
        cluster = load_cluster(where.cluster)
        yield Viewer(FEATURES, command_engine(load_config(where.config)), lambda: cluster)
    elif where.redis_url and not where.console_url:
        config = load_config(where.config)
        async with open_replica(where.redis_url, config) as replica:
            yield Viewer(FEATURES, command_engine(config), lambda: replica.cluster, replica.decisions)
    else:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=60, connect=5)) as session:
            yield Console(where.console_url or DEFAULT_CONSOLE, session)


@asynccontextmanager
async def open_replica(redis_url: str, config: Config) -> AsyncIterator[Replica]:
    """The state as it is now. It does not follow later changes."""
    try:
        async with Store(redis_url) as store:
            replica = Replica(store, KINDS, config.max_state_age)
            if not await replica.step():
                raise CommandError(f"Redis has no state yet: {replica.outage()}")
            yield replica
    except StoreError as error:
        raise CommandError(str(error)) from None


def load_cluster(files: Sequence[Path]) -> Cluster:
    cluster = Cluster()
    for kind, records in fold_samples(read_records(files)).items():
        for key, record in records.items():
            cluster.put(kind, key, record)
    now = time.time()
    cluster.put(SOURCE, SOURCE_KEY, SourceStatus("open", now, live=False, at=now))
    return cluster
