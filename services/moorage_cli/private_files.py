"""Files that other users of the machine cannot read."""

import os
from functools import partial
from pathlib import Path


def write_private(path: Path, content: bytes) -> Path:
    """The file is made anew, so that it cannot inherit wider permissions from one that was there."""
    path.unlink(missing_ok=True)
    with open(path, "xb", opener=partial(os.open, mode=0o600)) as file:
        file.write(content)
    return path
