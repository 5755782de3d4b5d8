"""What a check says."""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from moorage.cluster.kind import Kind
from moorage.cluster.state import Cluster
from moorage.framework.config import Config


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    SKIPPED = "skipped"
    WARNING = "warning"
    ERROR = "error"


@dataclass(frozen=True)
class Finding:
    level: Level
    message: str
    fix: str = ""
    """What to do. For a skipped check, it is what would let the check run."""


class NoEvidenceError(Exception):
    """A check cannot be made. It is reported as skipped."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.finding = Finding(Level.SKIPPED, cause, fix)


def or_ok(findings: Iterable[Finding], message: str) -> list[Finding]:
    return list(findings) or [Finding(Level.OK, message)]


def some(names: Iterable[str], most: int = 5) -> str:
    """A list that stays short in a cluster of any size."""
    listed = sorted(names)
    rest = len(listed) - most
    return ", ".join(listed[:most]) + (f" and {rest} more" if rest > 0 else "")


@dataclass(frozen=True)
class Inspection:
    """What `doctor` has read from the API server, for a feature's checks."""

    cluster: Cluster
    absent: Set[Kind[Any]]
    """The kinds whose CRD is not installed."""
    config: Config
    now: float


@dataclass(frozen=True)
class Check:
    name: str
    """Checks with the same name are reported together."""
    run: Callable[[Inspection], Iterable[Finding]]
    needs: tuple[Kind[Any], ...] = ()
    """The check is skipped if one of these kinds could not be listed."""
