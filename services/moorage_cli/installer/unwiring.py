"""What a node's files hold once Moorage is taken out."""

from pathlib import PurePosixPath

from moorage_cli.installer.document import Document
from moorage_cli.installer.extenders import remove_entries
from moorage_cli.installer.manifest import Manifest
from moorage_cli.installer.node import CONFIG_FLAG, POLICY_FLAG, Contents, ControlPlaneNode, Written, digest
from moorage_cli.installer.relay import relay_paths
from moorage_cli.installer.watchdog_pod import watchdog_paths

VOLUME = "moorage"
EXTENDER = "moorage.dev/extender"
CONFIG_HASH = "moorage.dev/config-hash"
"""The scheduler reads its files once, and only a change to the manifest restarts it."""
REWIRED_AT = "moorage.dev/rewired-at"
"""kubeadm waits for the pod to differ from the one before, so the watchdog never writes the same again."""
CREDENTIALS = {"caFile": "ca.crt", "certFile": "client.crt", "keyFile": "client.key"}


def own_prefixes(node: ControlPlaneNode) -> set[str]:
    annotated = node.manifest().annotation(EXTENDER)
    return {*node.receipt().url_prefixes, *([annotated] if annotated else [])}


def unwired(node: ControlPlaneNode) -> Contents:
    """The original of each file that nobody else has edited, and the others without Moorage's entry."""
    manifest = node.manifest()
    written = {PurePosixPath(path): each for path, each in node.receipt().files.items()}
    config = node.config_path(manifest)
    contents: Contents = {}
    for path in sorted({*written, *([config] if config else [])} - {node.manifest_path}):
        untouched, original = _original(node, path, written.get(path))
        # kubeadm's own settings may name the installer's file, and would do so again at the next upgrade.
        is_adopted = path == config and original is None and not manifest.annotation(EXTENDER)
        if path.parent == node.mounted and path.name in CREDENTIALS.values():
            contents[path] = None
        elif untouched and not is_adopted:
            contents[path] = original
        else:
            contents[path] = _without_entry(node, path)

    untouched, original = _original(node, node.manifest_path, written.get(node.manifest_path))
    needed = config if config and contents[config] is not None else None
    if not (untouched and node.config_path(node.manifest(original)) == needed):
        original = _stripped(node, manifest, needed)
    return contents | {node.manifest_path: original}


def uninstall_plan(node: ControlPlaneNode) -> Contents:
    # These files are known by their names, so they go even if an install was killed halfway.
    no_pods: Contents = dict.fromkeys([*relay_paths(node), *watchdog_paths(node)])
    if not own_prefixes(node):
        return no_pods
    contents, receipt = unwired(node), node.receipt()
    manifest = node.manifest(contents[node.manifest_path])
    config = node.config_path(manifest)
    is_same_pod = manifest.document.data == node.manifest().document.data
    if config and is_same_pod and (content := contents.get(config)) and content != node.read(config):
        manifest.annotate(CONFIG_HASH, digest(content))
        contents[node.manifest_path] = manifest.document.render()
    for path, each in receipt.files.items():
        # The backup of a file that was edited since stays: it may hold the entry that Moorage's replaced.
        if each.backup and node.read(node.backup_path(each.backup)) == contents[PurePosixPath(path)]:
            contents[node.backup_path(each.backup)] = None
    return no_pods | contents | {node.receipt_path: None}


def _original(
    node: ControlPlaneNode, path: PurePosixPath, written: Written | None
) -> tuple[bool, bytes | None]:
    """Whether the file is as the installer left it and can be restored, and what it held before."""
    if written is None or digest(node.read(path) or b"") != written.digest:
        return False, None
    original = node.read(node.backup_path(written.backup)) if written.backup else None
    return original is not None or not written.backup, original


def _without_entry(node: ControlPlaneNode, path: PurePosixPath) -> bytes | None:
    if (content := node.read(path)) is None:
        return None
    config = Document(node.local(path), content)
    remove_entries(config, own_prefixes(node))
    return config.render()


def _stripped(node: ControlPlaneNode, manifest: Manifest, needed: PurePosixPath | None) -> bytes:
    """`needed` is the configuration that stays in use."""
    if manifest.annotation(EXTENDER):
        if not needed:
            for flag in (CONFIG_FLAG, POLICY_FLAG):
                manifest.remove_flag(flag, node.config_path(manifest))
        if not needed or needed.parent != node.mounted:
            manifest.unmount(VOLUME)
        for annotation in (EXTENDER, CONFIG_HASH, REWIRED_AT):
            manifest.annotate(annotation, None)
    return manifest.document.render()
