"""Notices when the kubelet writes a checkpoint, which it does with every allocation."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import NoReturn

import structlog
from watchfiles import Change, awatch

from moorage_agent.assignments import DEVICE_CHECKPOINT
from moorage_agent.kubelet_config import STATE_FILES

log = structlog.get_logger()

CHECKPOINTS = frozenset({*STATE_FILES.values(), DEVICE_CHECKPOINT, "kubelet_qrm_checkpoint"})
QUIET_MILLISECONDS = 100
LONGEST_BURST_MILLISECONDS = 1000
RECHECK_MILLISECONDS = 2000


async def follow_checkpoints(directories: Sequence[Path], changed: Callable[[], None]) -> NoReturn:
    """Directories are watched, since a checkpoint is replaced by a rename. They may come and go."""
    problem = ""
    while True:
        try:
            await _watch(directories, changed)
        except (OSError, RuntimeError) as error:  # Such as the limit on inotify watches.
            if str(error) != problem:
                log.warning("cannot watch the kubelet's checkpoints, so only polling", cause=str(error))
            problem = str(error)
            await asyncio.sleep(RECHECK_MILLISECONDS / 1000)


async def _watch(directories: Sequence[Path], changed: Callable[[], None]) -> None:
    """Report checkpoint changes, until one of the directories is created, removed or replaced."""
    present = _identities(directories)
    if not present:
        await asyncio.sleep(RECHECK_MILLISECONDS / 1000)
        return
    batches = awatch(
        *present,
        watch_filter=_is_checkpoint,
        recursive=False,
        step=QUIET_MILLISECONDS,
        debounce=LONGEST_BURST_MILLISECONDS,
        rust_timeout=RECHECK_MILLISECONDS,
        yield_on_timeout=True,
    )
    async with aclosing(batches):
        async for changes in batches:
            if changes:
                changed()
            if _identities(directories) != present:
                return


def _is_checkpoint(_change: Change, path: str) -> bool:
    return Path(path).name in CHECKPOINTS


def _identities(directories: Sequence[Path]) -> dict[Path, int]:
    return {each: each.stat().st_ino for each in directories if each.is_dir()}
