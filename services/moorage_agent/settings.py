"""What the agent is told, and the failure that it reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


class ReadingError(Exception):
    """The node's state cannot be read right now. The message is published, so it should rarely change."""


@dataclass(frozen=True)
class Configz:
    """The kubelet's secure port."""

    url: str
    token_file: Path
    ca_file: Path | None
    """None trusts any certificate."""


@dataclass(frozen=True)
class AgentSettings:
    node: str
    endpoints: Sequence[Path]
    checkpoint_directories: Sequence[Path]
    report_policy: bool
    zone_types: Mapping[str, str]
    """The zone type of each device resource, by resource name."""
    required_resources: Sequence[str]
    kubelet_config: Sequence[Path] | Configz
    sysfs: Path
    poll_seconds: float
    heartbeat_seconds: float
