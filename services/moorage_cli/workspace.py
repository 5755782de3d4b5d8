"""Where a command keeps a sandbox's files."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from moorage.kube.api import ApiError
from moorage_cli.errors import CommandError


@contextmanager
def workspace(command: str) -> Iterator[Path]:
    """A temporary directory, which is left behind only if its logs can explain a failure."""
    directory = Path(tempfile.mkdtemp(prefix=f"moorage-{command}-"))
    failed = False
    try:
        yield directory
    except (CommandError, ApiError) as error:
        failed = True
        raise CommandError(f"{error} (logs are in {directory})") from error
    finally:
        shutil.rmtree(directory / "etcd" if failed else directory, ignore_errors=True)
