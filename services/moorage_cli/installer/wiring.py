"""What a node's files hold once Moorage is wired in."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import msgspec

from moorage.errors import UserError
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
from moorage_cli.installer.unwiring import CONFIG_HASH, CREDENTIALS, EXTENDER, VOLUME, own_prefixes, unwired
from moorage_cli.scheduler_config import SchedulerSettings, extender_entry


@dataclass(frozen=True)
class Wiring:
    gateway: Gateway
    settings: SchedulerSettings
    relay: RelayPod | None = None  # Without one, the scheduler calls the gateway itself.
    replace_open_local: bool = False
    version: str | None = None  # Outranks the image's tag.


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
    wired[node.manifest_path] = manifest.document.render()

    warnings = [
        f"open-local's extender at {each} is still called too; --replace-open-local removes it"
        for each in ([] if wiring.replace_open_local else sorted(theirs))
    ]
    if needs_mount:
        warnings.append(
            f"{path} names certificates in {node.mounted}; if kubeadm manages the scheduler, add that "
            "directory to scheduler.extraVolumes, or the scheduler does not start after `kubeadm upgrade`"
        )
    relay: Contents = {path: relayed.get(path) for path in relay_paths(node)}
    if all(node.read(each) == content for each, content in wired.items()):
        return relay, warnings
    recorded = {path: content for path, content in wired.items() if path not in relay}
    return _bookkeeping(node, recorded, originals, ours) | originals | recorded | relay, warnings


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
