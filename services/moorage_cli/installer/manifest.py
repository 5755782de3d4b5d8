"""kube-scheduler's static pod: its flags, its mounts and where it answers for its health."""

from pathlib import PurePosixPath
from typing import Any

from moorage.errors import UserError
from moorage_cli.installer.document import Document, child, remove_items
from moorage_cli.installer.pod_shape import HttpGet, StaticContainer, StaticPod

PROGRAM = "kube-scheduler"


class Manifest:
    def __init__(self, name: object, content: bytes) -> None:
        self.document = Document(name, content)
        running = [
            index
            for index, each in enumerate(self._pod.spec.containers)
            if PROGRAM in (PurePosixPath(word).name for word in (each.command or [each.name])[:4])
        ]
        if len(running) != 1:
            raise UserError(f"{name}: expected one container that runs {PROGRAM} itself, with no shell")
        self._index = running[0]

    @property
    def name(self) -> str:
        return self._pod.metadata.name

    @property
    def image_tag(self) -> str:
        return self._container.image.partition("@")[0].rpartition("/")[2].partition(":")[2]

    @property
    def host_paths(self) -> dict[str, PurePosixPath]:
        """The host path of each hostPath volume, by volume name."""
        volumes = self._pod.spec.volumes or ()
        return {each.name: PurePosixPath(each.host_path.path) for each in volumes if each.host_path}

    @property
    def health_url(self) -> str:
        container = self._container
        probes = (container.readiness_probe, container.liveness_probe)
        get = next((probe.http_get for probe in probes if probe and probe.http_get), None)
        get = get or HttpGet(self.flag("secure-port") or 10259, scheme="HTTPS")
        port = next(
            (each.container_port for each in container.ports or () if each.name == get.port), get.port
        )
        host = f"[{get.host}]" if ":" in get.host else get.host or "127.0.0.1"
        return f"{get.scheme.lower()}://{host}:{port}/{get.path.lstrip('/')}"

    def flag(self, name: str) -> str | None:
        """Read a flag as the scheduler does: the last one wins, and one with no value is true."""
        words = [*(self._container.command or ()), *(self._container.args or ())]
        found = None
        for word, following in zip(words, [*words[1:], "-"], strict=False):
            key, equals, value = word.partition("=")
            if key.replace("_", "-") == f"--{name}":
                found = value if equals else "true" if following.startswith("-") else following
        return found

    def add_flag(self, name: str, value: object) -> None:
        key = "command" if self._container.command and not self._container.args else "args"
        child(self._raw_container, key, []).append(f"--{name}={value}")

    def remove_flag(self, name: str, value: object) -> None:
        for key in ("command", "args"):
            remove_items(self._raw_container, key, lambda word: word == f"--{name}={value}")

    def on_host(self, inside: PurePosixPath) -> PurePosixPath | None:
        """Where a path in the container lies on the node, if it does."""
        mounts = [
            each for each in self._container.volume_mounts or () if inside.is_relative_to(each.mount_path)
        ]
        mount = max(mounts, key=lambda each: len(each.mount_path), default=None)
        if mount is None or mount.name not in self.host_paths:
            return None
        return self.host_paths[mount.name] / mount.sub_path / inside.relative_to(mount.mount_path)

    def mount(self, name: str, directory: PurePosixPath) -> None:
        """Show a directory of the node at the same path. A file's mount would miss its replacement."""
        if self.on_host(directory) == directory:
            return
        taken = any(each.name == name for each in self._pod.spec.volumes or ())
        if taken or any(each.mount_path == str(directory) for each in self._container.volume_mounts or ()):
            raise UserError(
                f"{self.document.name}: the volume {name} or the path {directory} is in other use"
            )
        mount = {"mountPath": str(directory), "name": name, "readOnly": True}
        child(self._raw_container, "volumeMounts", []).append(mount)
        volume = {"hostPath": {"path": str(directory), "type": "DirectoryOrCreate"}, "name": name}
        child(self.document.data["spec"], "volumes", []).append(volume)

    def unmount(self, name: str) -> None:
        remove_items(self._raw_container, "volumeMounts", lambda each: each["name"] == name)
        remove_items(self.document.data["spec"], "volumes", lambda each: each["name"] == name)

    def annotation(self, key: str) -> str | None:
        return (self._pod.metadata.annotations or {}).get(key)

    def annotate(self, key: str, value: str | None) -> None:
        metadata = self.document.data["metadata"]
        if value is not None:
            child(metadata, "annotations", {})[key] = value
        elif self.annotation(key) is not None:
            del metadata["annotations"][key]
            if not metadata["annotations"]:
                del metadata["annotations"]

    @property
    def _pod(self) -> StaticPod:
        return self.document.view(StaticPod)

    @property
    def _container(self) -> StaticContainer:
        return self._pod.spec.containers[self._index]

    @property
    def _raw_container(self) -> Any:
        return self.document.data["spec"]["containers"][self._index]
