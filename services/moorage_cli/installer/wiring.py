"""What a node's files hold once Moorage is wired in."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self

import msgspec

from moorage.errors import UserError
from moorage.service.settings import Settings, settings_from
from moorage_cli.installer.document import Document
from moorage_cli.installer.extenders import is_open_local, new_config, put_entry, url_prefixes
from moorage_cli.installer.formats import OLDEST_MINOR, POLICY, best_format, minor_of
from moorage_cli.installer.gateway import Gateway
from moorage_cli.installer.manifest import Manifest
from moorage_cli.installer.node import (
    CONFIG_FLAG,
    POLICY_FLAG,
    Contents,
    ControlPlaneNode,
    Receipt,
    Written,
    digest,
)
from moorage_cli.installer.relay import CLIENT_FILES, RelayPod, relay_files, relay_paths
from moorage_cli.installer.unwiring import (
    CONFIG_HASH,
    CREDENTIALS,
    EXTENDER,
    REWIRED_AT,
    VOLUME,
    own_prefixes,
    unwired,
)
from moorage_cli.installer.watchdog_pod import (
    STATE_FILE,
    RelayState,
    Watchdog,
    WatchdogState,
    watchdog_files,
    watchdog_paths,
)
from moorage_cli.scheduler_config import SchedulerSettings, extender_entry


@dataclass(frozen=True)
class Wiring:
    gateway: Gateway
    settings: SchedulerSettings
    relay: RelayPod | None = None  # Without one, the scheduler calls the gateway itself.
    replace_open_local: bool = False
    version: str | None = None  # Outranks the image's tag.
    watchdog: Watchdog | None = None
    rewired_at: str = ""  # Set by the watchdog.

    def state(self, watchdog: Watchdog) -> WatchdogState:
        relay = RelayState(self.relay.port, self.relay.settings_file) if self.relay else None
        gateway, weight = self.gateway, self.settings.weight
        return WatchdogState(
            watchdog, gateway.url, gateway.server_name, relay, weight, self.replace_open_local, self.version
        )

    @classmethod
    def of(cls, state: WatchdogState, credentials: Mapping[str, Path]) -> Self:
        """`credentials` are files, by their keys in the scheduler's `tlsConfig`."""
        authority, certificate, key = map(credentials.get, CREDENTIALS)
        gateway = Gateway(state.url, authority, certificate, key, state.server_name)
        settings, relay = SchedulerSettings(ignorable=not state.relay, weight=state.weight), None
        if state.relay:
            given = settings_from(state.relay.settings, Settings, STATE_FILE)
            relay = RelayPod(state.watchdog.image, state.relay.port, given)
        return cls(gateway, settings, relay, state.replace_open_local, state.version, state.watchdog)


def install_plan(node: ControlPlaneNode, wiring: Wiring) -> tuple[Contents, list[str]]:
    """The files, backups and receipt included, and any warnings."""
    manifest, originals = node.manifest(), unwired(node)
    minor = _minor(manifest, wiring.version)
    _refuse_what_would_not_work(node, manifest, minor)
    path, config = _config(node, manifest, minor, originals)

    relayed = relay_files(node, wiring.relay, wiring.gateway) if wiring.relay else {}
    entry, credentials = _entry(node, wiring, relayed)
    ours = own_prefixes(node) | {entry["urlPrefix"]}
    theirs = set(filter(is_open_local, url_prefixes(config))) - ours
    put_entry(config, entry, ours | theirs if wiring.replace_open_local else ours, minor)
    wired = credentials | {path: config.render()}

    needs_mount = bool(credentials) and manifest.on_host(node.mounted) != node.mounted
    if needs_mount:
        manifest.mount(VOLUME, node.mounted)
    manifest.annotate(EXTENDER, entry["urlPrefix"])
    manifest.annotate(CONFIG_HASH, digest(b"".join(wired.values())))
    if wiring.rewired_at:
        manifest.annotate(REWIRED_AT, wiring.rewired_at)
    wired[node.manifest_path] = manifest.document.render()

    warnings = [
        f"open-local's extender at {each} is still called too; --replace-open-local removes it"
        for each in ([] if wiring.replace_open_local else sorted(theirs))
    ]
    if needs_mount and not wiring.watchdog:
        warnings.append(
            f"{path} names certificates in {node.mounted}; if kubeadm manages the scheduler, add that "
            "directory to scheduler.extraVolumes, or the scheduler does not start after `kubeadm upgrade`"
        )
    watched = {}
    if wiring.watchdog:
        watched = watchdog_files(node, wiring.state(wiring.watchdog), wiring.gateway.credentials(), path)
    pods: Contents = dict.fromkeys([*relay_paths(node), *watchdog_paths(node)]) | relayed | watched
    if all(node.read(each) == content for each, content in wired.items()):
        return pods, warnings
    recorded = {path: content for path, content in wired.items() if path not in pods}
    return _bookkeeping(node, recorded, originals, ours) | originals | recorded | pods, warnings


def _minor(manifest: Manifest, version: str | None) -> int:
    if minor := minor_of(version or manifest.image_tag):
        return minor
    known = f"a Kubernetes version from 1.{OLDEST_MINOR} on"
    if version:
        raise UserError(f"--kubernetes-version: {version!r} is not {known}")
    raise UserError(
        f"{manifest.document.name}: the image's tag {manifest.image_tag!r} is not {known}; "
        "name the scheduler's version with --kubernetes-version"
    )


def _refuse_what_would_not_work(node: ControlPlaneNode, manifest: Manifest, minor: int) -> None:
    name = manifest.document.name
    if shadows := node.shadows():
        raise UserError(f"{shadows[0]} defines the same pod as {name} and may run in its place; move it away")
    if manifest.flag(POLICY_FLAG) and minor not in POLICY.minors:
        raise UserError(
            f"{name}: kube-scheduler 1.{minor} cannot start with --{POLICY_FLAG}; remove it first"
        )
    if manifest.flag("policy-configmap"):
        raise UserError(
            f"{name}: the Policy comes from --policy-configmap; add Moorage's entry there by hand"
        )


def _config(
    node: ControlPlaneNode, manifest: Manifest, minor: int, originals: Contents
) -> tuple[PurePosixPath, Document]:
    """The file that the scheduler reads. If it reads none, it is given one."""
    if path := node.config_path(manifest):
        if (content := node.read(path)) is None:
            raise UserError(f"{node.local(path)}, which the scheduler's flag names, does not exist here")
        return path, Document(node.local(path), content)
    form = best_format(minor)
    flag, name = (POLICY_FLAG, "policy.json") if form is POLICY else (CONFIG_FLAG, "config.yaml")
    path = node.mounted / name
    # After `kubeadm upgrade` the file is still there, and what someone has added to it is kept.
    content = originals.setdefault(path, node.read(path)) or new_config(form, manifest)
    manifest.add_flag(flag, path)
    manifest.mount(VOLUME, node.mounted)
    return path, Document(node.local(path), content)


def _entry(
    node: ControlPlaneNode, wiring: Wiring, relayed: dict[PurePosixPath, bytes]
) -> tuple[dict[str, Any], dict[PurePosixPath, bytes]]:
    """Moorage's entry under `extenders`, and the files that it names."""
    if wiring.relay:
        paths = {key: node.mounted / name for key, name in CLIENT_FILES.items()}
        files, url, server_name = {path: relayed[path] for path in paths.values()}, wiring.relay.url, None
    else:
        given = wiring.gateway.credentials()
        paths = {key: node.mounted / CREDENTIALS[key] for key in given}
        files = {paths[key]: content for key, content in given.items()}
        url, server_name = wiring.gateway.url, wiring.gateway.server_name
    tls = {key: str(path) for key, path in paths.items()} | (
        {"serverName": server_name} if server_name else {}
    )
    return extender_entry(url, wiring.settings, tls), files


def _bookkeeping(
    node: ControlPlaneNode, wired: dict[PurePosixPath, bytes], originals: Contents, prefixes: set[str]
) -> Contents:
    receipt = Receipt(sorted(prefixes))
    backups: Contents = {}
    for path, content in wired.items():
        name = None
        if (original := originals.get(path)) is not None:
            name = "manifest" + path.suffix if path == node.manifest_path else "config" + path.suffix
            backups[node.backup_path(name)] = original
        receipt.files[str(path)] = Written(digest(content), name)
    return backups | {node.receipt_path: msgspec.json.format(msgspec.json.encode(receipt)) + b"\n"}
