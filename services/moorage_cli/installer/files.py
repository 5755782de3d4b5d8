"""Changes to files: shown as a diff, made atomically, and undone."""

import difflib
import fcntl
import json
import os
import re
import stat
import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from moorage.errors import UserError
from moorage_cli.errors import CommandError
from moorage_cli.volcano_secret import masked
from moorage_cli.waiting import wait_until

_INLINE_KEY = re.compile(r"(keyData\"?: *)\S.*")


class ChangedMeanwhileError(CommandError):
    pass


@dataclass(frozen=True)
class Change:
    """None stands for a file that does not exist."""

    path: Path
    before: bytes | None
    after: bytes | None

    def reversed(self) -> "Change":
        return Change(self.path, self.after, self.before)

    def diff(self) -> str:
        if any("PRIVATE KEY" in _text(each or b"") for each in (self.before, self.after)):
            return f"{self.path} changes. It holds a private key, so it is not shown.\n"
        return diff(str(self.path), self.before, self.after)


def diff(name: str, before: bytes | None, after: bytes | None) -> str:
    old, new = (_text(each or b"").splitlines() for each in (before, after))
    old_name, new_name = (os.devnull if each is None else name for each in (before, after))
    lines = difflib.unified_diff(old, new, old_name, new_name, lineterm="")
    return "".join(masked(_INLINE_KEY.sub(r"\1(not shown)", line)) + "\n" for line in lines)


def _text(content: bytes) -> str:
    return content.decode(json.detect_encoding(content), errors="replace")


def read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


@asynccontextmanager
async def locked(directory: Path, timeout: float = 0) -> AsyncIterator[None]:
    """Keep a second installer off this node. The lock is on the directory itself, so it leaves no file."""
    try:
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise UserError(f"{directory}: {error.strerror}; is this a control-plane node?") from None

    async def is_locked() -> bool:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    try:
        await wait_until(is_locked, f"another installer to finish in {directory}", timeout=timeout)
        yield
    finally:
        os.close(descriptor)


def apply(changes: Iterable[Change]) -> None:
    """Make all of the changes, in order, or none."""
    made: list[Change] = []
    try:
        for change in changes:
            if read(change.path) != change.before:
                raise ChangedMeanwhileError(
                    f"{change.path} was changed by someone else meanwhile; run this again"
                )
            _make(change)
            made.append(change)
    except BaseException:
        undo(made)
        raise


def undo(changes: Iterable[Change]) -> Path | None:
    """Undo changes, the last first. It stops at a file that someone else has changed, and returns that."""
    for change in reversed(list(changes)):
        if read(change.path) != change.after:
            return change.path  # It may well rely on the earlier ones.
        _make(change.reversed())
    return None


def remove_empty_directories(top: Path) -> None:
    for directory in (*top.glob("*/"), top):
        with suppress(OSError):
            directory.rmdir()


def _make(change: Change) -> None:
    try:
        if change.after is None:
            change.path.unlink()
        else:
            _write(change.path.resolve(), change.after)
    except OSError as error:
        raise CommandError(f"cannot write {change.path}: {error.strerror}") from None


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # The kubelet would run any file in manifests/ whose name does not start with a dot.
    descriptor, temporary = tempfile.mkstemp(prefix=".moorage-", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            with suppress(FileNotFoundError):  # A new file is for its owner alone, as kubeadm's are.
                old = path.stat()
                os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
                os.fchown(descriptor, old.st_uid, old.st_gid)
            os.fsync(descriptor)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)  # Or after a power cut the manifest could be there without its configuration.
    finally:
        os.close(directory)
