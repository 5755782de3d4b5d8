"""Files as the source, followed as they change."""

import asyncio
import errno
import fcntl
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import structlog
from watchfiles import awatch

from moorage.cluster.pod import Pod
from moorage.cluster.sampling import fold_samples
from moorage.documents import read_documents
from moorage.errors import UserError
from moorage.features.registry import read_records
from moorage.framework.config import Config
from moorage.framework.watching.outbox import Outbox
from moorage.framework.watching.reflector import warn_if_invalid
from moorage.kube.records import Records
from moorage.store.replica import Replica
from moorage_watcher.source import WatchedClaim

log = structlog.get_logger()

QUIET_MILLISECONDS = 100
POLL_MILLISECONDS = 1000
"""Mounted volumes and symbolic links can change without an event."""
STILL_SECONDS = 1.5
"""How long a file that lost objects must stay unchanged. A script may be appending them one by one."""
OPEN_FILE_SECONDS = 60
"""How long to wait for a writer that keeps a file open and writes nothing."""


class Stamp(NamedTuple):
    size: int
    modified: int
    inode: int


class FileSource:
    live = False

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._read: list[Stamp | None] | None = None
        self._counts = [0] * len(paths)
        self._problem = ""

    async def run(self, outbox: Outbox) -> None:
        await self.refresh(outbox)
        # Directories are watched, since editors and ConfigMaps replace a file by renaming another onto it.
        async for _ in awatch(
            *{path.absolute().parent for path in self._paths},
            watch_filter=None,
            recursive=False,
            step=QUIET_MILLISECONDS,
            rust_timeout=POLL_MILLISECONDS,
            yield_on_timeout=True,
        ):
            await self.refresh(outbox)

    async def poll(self, outbox: Outbox, replica: Replica, config: Config) -> None:
        """The files hold the metrics too."""

    def current_at(self) -> float | None:
        return None if self._read is None else time.time()

    def problem(self) -> str:
        return self._problem

    def absent(self) -> tuple[str, ...]:
        return ()

    async def confirms(self, asked: Pod, watched: Pod | None, *claims: WatchedClaim) -> bool:
        return True

    async def refresh(self, outbox: Outbox) -> None:
        stamps = self._stamps()
        if stamps == self._read or any(map(_is_being_written, self._paths)):
            return
        try:
            records, counts = await asyncio.to_thread(self._read_files)
        except UserError as error:
            if str(error) != self._problem:
                log.error("keeping the last good state", cause=str(error))
            self._problem = str(error)
            return
        for now, before, count, earlier in zip(stamps, self._read or (), counts, self._counts, strict=False):
            if count < earlier and now and before and now.inode == before.inode:
                await asyncio.sleep(STILL_SECONDS)
                break
        if self._stamps() != stamps:
            return  # Caught half written. The write's own event brings us back.
        for kind, by_key in fold_samples(records).items():
            for key, record in by_key.items():
                warn_if_invalid(kind, key, record)
            outbox.replace(kind, {key: msgspec.json.encode(record) for key, record in by_key.items()})
        self._read, self._counts, self._problem = stamps, counts, ""
        log.info("read the cluster's files", objects=sum(map(len, records.values())))

    def _read_files(self) -> tuple[Records, list[int]]:
        """Read all records, and count the objects in each file."""
        records, counts = read_records(()), []
        for path, earlier in zip(self._paths, self._counts, strict=True):
            found = read_records([path])
            counts.append(sum(map(len, found.values())))
            if earlier and not counts[-1] and not _is_empty_list(path):
                raise UserError(
                    f"{path}: the file is empty of objects, as if it were being written; "
                    "to remove them all, write []"
                )
            for kind, by_key in found.items():
                records[kind] |= by_key
        return records, counts

    def _stamps(self) -> list[Stamp | None]:
        return [_stamp(path) for path in self._paths]


def _stamp(path: Path) -> Stamp | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return Stamp(found.st_size, found.st_mtime_ns, found.st_ino)


def _is_empty_list(path: Path) -> bool:
    return any(
        each == [] or (isinstance(each, dict) and each.get("items") == []) for each in read_documents(path)
    )


def _is_being_written(path: Path) -> bool:
    """Linux gives no lease on a file that is open for writing. Of another's file we cannot tell."""
    if sys.platform != "linux":
        return False
    try:
        if not path.is_file() or time.time() - path.stat().st_mtime > OPEN_FILE_SECONDS:
            return False
        with path.open("rb") as file:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # If a writer came just now, SIGIO would end us.
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return error.errno == errno.EAGAIN
    return False
