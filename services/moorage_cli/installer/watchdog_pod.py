"""The watchdog's files on a node: its static pod, and all that it needs to repeat the install.

It is a static pod, and no part of the release, because it has to outlive a release that is rolled back or
deleted without its hooks.
"""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from moorage.errors import UserError
from moorage_cli.installer.node import ControlPlaneNode
from moorage_cli.installer.own_pods import HostMount, own_pod

STATE_FILE = "state.json"
CREDENTIAL_FILES = {"caFile": "ca.crt", "certFile": "tls.crt", "keyFile": "tls.key"}
"""By the keys of the scheduler's `tlsConfig`. A Secret has them under the same names."""


class Watchdog(msgspec.Struct, frozen=True, rename="camel"):
    """The names are of objects in Moorage's namespace. Each may be empty."""

    image: str
    while_service: str = ""
    """Exists for as long as the scheduler should be wired. A scheduler may read Services without a role."""
    follow_service: str = ""
    follow_secret: str = ""


class RelayState(msgspec.Struct, frozen=True):
    port: int
    settings: dict[str, Any]


class WatchdogState(msgspec.Struct, frozen=True, rename="camel"):
    watchdog: Watchdog
    url: str
    server_name: str | None
    relay: RelayState | None
    weight: int
    replace_open_local: bool
    version: str | None


def watchdog_paths(node: ControlPlaneNode) -> list[PurePosixPath]:
    """Every file that a watchdog can have."""
    names = (STATE_FILE, *CREDENTIAL_FILES.values())
    return [node.watchdog_manifest_path, *(node.watchdog_home / name for name in names)]


def watchdog_files(
    node: ControlPlaneNode, state: WatchdogState, credentials: Mapping[str, bytes], config: PurePosixPath
) -> dict[PurePosixPath, bytes]:
    """`config` is the scheduler's file. The pod reads its state in each pass, so it need not restart."""
    mounts = [HostMount(node.host_directory, node.host_directory)]
    for directory in sorted({each.parent for each in (config, node.kubeconfig_path()) if each}):
        if not directory.is_relative_to(node.host_directory):
            mounts.append(HostMount(directory, directory, read_only=directory != config.parent))
    container = {
        "args": ["install", "watchdog", f"--kubernetes-dir={node.host_directory}"],
        "resources": {"requests": {"cpu": "10m", "memory": "96Mi"}, "limits": {"memory": "256Mi"}},
    }
    return {
        **{node.watchdog_home / CREDENTIAL_FILES[key]: content for key, content in credentials.items()},
        node.watchdog_home / STATE_FILE: msgspec.json.format(msgspec.json.encode(state)) + b"\n",
        node.watchdog_manifest_path: own_pod("watchdog", state.watchdog.image, container, mounts, {}),
    }


def read_state(node: ControlPlaneNode) -> WatchdogState | None:
    content = node.read(path := node.watchdog_home / STATE_FILE)
    try:
        return None if content is None else msgspec.json.decode(content, type=WatchdogState)
    except msgspec.DecodeError as error:
        raise UserError(f"{node.local(path)}: {error}; run the installer again") from None


def credential_files(directory: Path) -> dict[str, Path]:
    """Those that exist there."""
    return {key: file for key, name in CREDENTIAL_FILES.items() if (file := directory / name).exists()}
