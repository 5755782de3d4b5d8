"""The files of one control-plane node, by the paths that they have on that node."""

import hashlib
import posixpath
from contextlib import suppress
from pathlib import Path, PurePosixPath

import msgspec

from moorage.errors import UserError
from moorage_cli.installer.files import read
from moorage_cli.installer.manifest import PROGRAM, Manifest

USUAL_DIRECTORY = PurePosixPath("/etc/kubernetes")
CONFIG_FLAG, POLICY_FLAG = "config", "policy-config-file"

Contents = dict[PurePosixPath, bytes | None]
"""What files should hold. None stands for a file that should not exist."""


def digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Written(msgspec.Struct):
    digest: str
    backup: str | None
    """The name of the copy of what was there before, or None if the installer made the file."""


class Receipt(msgspec.Struct, rename="camel"):
    """What the last install did."""

    url_prefixes: list[str] = []
    files: dict[str, Written] = {}


class ControlPlaneNode:
    """`directory` is where this process finds what the node itself calls `host_directory`."""

    def __init__(self, directory: Path, host_directory: PurePosixPath | None = None) -> None:
        self.directory = directory = Path(posixpath.abspath(directory))
        file = _find_manifest(directory / "manifests")
        self.host_directory = host_directory or _guess_host_directory(directory, file)
        self.manifest_path = self.host_directory / "manifests" / file.name
        self.home = self.host_directory / "moorage"
        self.mounted = self.home / "scheduler"
        """All that the scheduler gets to see of `home`."""
        self.relay_home = self.home / "relay"
        """All that the relay gets to see of `home`."""
        self.relay_manifest_path = self.manifest_path.with_name("moorage-relay.yaml")
        self.watchdog_home = self.home / "watchdog"
        self.watchdog_manifest_path = self.manifest_path.with_name("moorage-watchdog.yaml")
        self.receipt_path = self.home / "installed.json"

    def local(self, path: PurePosixPath) -> Path:
        path = PurePosixPath(posixpath.normpath(path))
        if path.is_relative_to(self.host_directory):
            return self.directory / path.relative_to(self.host_directory)
        if self.directory != Path(self.host_directory):
            raise UserError(f"the node's {path} is outside {self.directory}; run this on the node itself")
        return Path(path)

    def read(self, path: PurePosixPath) -> bytes | None:
        return read(self.local(path))

    def manifest(self, content: bytes | None = None) -> Manifest:
        return Manifest(self.local(self.manifest_path), content or self.read(self.manifest_path) or b"")

    def config_path(self, manifest: Manifest) -> PurePosixPath | None:
        """The file from which the scheduler takes its extenders. A Policy's outrank those of --config."""
        flag = POLICY_FLAG if manifest.flag(POLICY_FLAG) else CONFIG_FLAG
        if not (inside := manifest.flag(flag)):
            return None
        if path := _on_host(manifest, inside):
            return path
        raise UserError(f"{manifest.document.name}: --{flag}={inside} is not in a hostPath volume")

    def kubeconfig_path(self) -> PurePosixPath | None:
        manifest = self.manifest()
        inside = manifest.flag("kubeconfig") or manifest.flag("authentication-kubeconfig")
        return _on_host(manifest, inside) if inside else None

    def receipt(self) -> Receipt:
        try:
            return msgspec.json.decode(self.read(self.receipt_path) or b"{}", type=Receipt)
        except msgspec.DecodeError as error:
            raise UserError(
                f"{self.local(self.receipt_path)}: {error}; delete it to go on without backups"
            ) from None

    def backup_path(self, name: str) -> PurePosixPath:
        return self.home / "backup" / name

    def shadows(self) -> list[Path]:
        """Other files that define the same pod. The kubelet may run any of them in its place."""
        real, name, found = self.local(self.manifest_path), self.manifest().name, []
        for file in sorted(real.parent.glob("[!.]*")):
            with suppress(UserError):
                if file != real and Manifest(file, read(file) or b"").name == name:
                    found.append(file)
        return found


def _on_host(manifest: Manifest, inside: str) -> PurePosixPath | None:
    return manifest.on_host(PurePosixPath(posixpath.normpath(posixpath.join("/", inside))))


def _find_manifest(directory: Path) -> Path:
    for suffix in ("yaml", "yml", "json", "manifest"):
        if read(file := directory / f"{PROGRAM}.{suffix}") is not None:
            return file
    raise UserError(
        f"{directory / PROGRAM}.yaml does not exist; k3s and managed control planes have no static pod, "
        "and docs/choosing.md gives their ways"
    )


def _guess_host_directory(directory: Path, file: Path) -> PurePosixPath:
    """A manifest that mounts only from the usual place is being looked at through a mount or a copy."""
    paths = Manifest(file, read(file) or b"").host_paths.values()
    is_view = any(path.is_relative_to(USUAL_DIRECTORY) for path in paths) and not any(
        path.is_relative_to(directory) for path in paths
    )
    return USUAL_DIRECTORY if is_view else PurePosixPath(directory)
