"""Files as the source, followed as they change."""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec
import structlog
from watchfiles import awatch

from moorage.errors import UserError
from moorage.kube.manifests import read_records
from moorage.model.pod import Pod
from moorage_watcher.outbox import Outbox
from moorage_watcher.source import WatchedClaim, warn_if_invalid

log = structlog.get_logger()

QUIET_MILLISECONDS = 100
POLL_MILLISECONDS = 1000
"""Mounted volumes and symbolic links can change without an event."""

Stamps = list[tuple[int, int, int] | None]


class FileSource:
    live = False

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._read: Stamps | None = None
        self._listed = False
        self._problem = ""

    async def run(self, outbox: Outbox) -> None:
        await self._refresh(outbox)
        # Directories are watched, since editors and ConfigMaps replace a file by renaming another onto it.
        async for _ in awatch(
            *{path.absolute().parent for path in self._paths},
            watch_filter=None,
            recursive=False,
            step=QUIET_MILLISECONDS,
            rust_timeout=POLL_MILLISECONDS,
            yield_on_timeout=True,
        ):
            await self._refresh(outbox)

    def current_at(self) -> float | None:
        return time.time() if self._listed else None

    def problem(self) -> str:
        return self._problem

    async def confirms(self, asked: Pod, watched: Pod | None, *claims: WatchedClaim) -> bool:
        return True

    async def _refresh(self, outbox: Outbox) -> None:
        stamps = self._stamps()
        if stamps == self._read:
            return
        try:
            for path, now, before in zip(self._paths, stamps, self._read or stamps, strict=True):
                if now and before and before[0] and not now[0]:
                    raise UserError(f"{path}: the file is empty, as if it were being written")
            records = await asyncio.to_thread(read_records, self._paths)
        except UserError as error:
            if str(error) != self._problem:
                log.error("keeping the last good state", cause=str(error))
            self._problem = str(error)
            return
        if self._stamps() != stamps:
            return  # Caught half written. The write's own event brings us back.
        for kind, by_key in records.items():
            for key, record in by_key.items():
                warn_if_invalid(kind, key, record)
            outbox.replace(kind, {key: msgspec.json.encode(record) for key, record in by_key.items()})
        self._read, self._listed, self._problem = stamps, True, ""
        log.info("read the cluster's files", objects=sum(map(len, records.values())))

    def _stamps(self) -> Stamps:
        return [_stamp(path) for path in self._paths]


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns, found.st_ino
