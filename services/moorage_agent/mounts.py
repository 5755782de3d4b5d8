"""Notices when a config file that is mounted on its own no longer is the kubelet's.

The agent's container gets the file and not its directory, which holds the kubelet's keys and every pod's
Secrets. Such a mount shows edits, but keeps the old file if a new one is renamed into its place. Only a new
container gets the new file.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

MOUNTS = Path("/proc/self/mountinfo")
_DELETED = "//deleted"


class StaleMountError(Exception):
    """The agent has to exit, so that its container is made again."""


class ConfigMounts:
    def __init__(self, paths: Sequence[Path]) -> None:
        files = [each.absolute() for each in paths if each.is_file()]
        self._sources = _sources_of(files) if files else {}

    def check(self, sockets: Sequence[Path]) -> None:
        """Raises StaleMountError if a file was replaced, and the kubelet has started since.

        Until then the kubelet still runs with the old file, and the new one may not be in place yet.
        """
        if not self._sources:
            return
        for file, source in _sources_of(list(self._sources)).items():
            if source != self._sources[file] or source.endswith(_DELETED):
                for socket in sockets:
                    with suppress(OSError):
                        if socket.stat().st_mtime_ns >= file.stat().st_ctime_ns:
                            raise StaleMountError(f"the kubelet has restarted with a new {file.name}")


def _sources_of(files: Sequence[Path]) -> dict[Path, str]:
    """Map each file that is a mount point to the present name of its source."""
    entries = (line.split(" ") for line in MOUNTS.read_text(errors="replace").splitlines())
    sources = {Path(fields[4].replace("\\040", " ")): fields[3] for fields in entries}
    return {file: sources[file] for file in files if file in sources}
