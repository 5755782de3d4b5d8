"""A running gateway, seen from outside."""

import os
from contextlib import suppress
from pathlib import Path


def helper_of(gateway):
    """The process that decodes large bodies."""
    (helper,) = (child for child in gateway.children() if "spawn_main" in " ".join(child.cmdline()))
    return helper


def large_bodies(gateway):
    """The sizes of those that it holds."""
    sizes = {}
    for each in Path(f"/proc/{gateway.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if "memfd:body" in os.path.realpath(each):
                found = each.stat()
                sizes[found.st_ino] = found.st_size
    return list(sizes.values())


def memory(gateway):
    """What a container would be charged for it: both processes, and the bodies."""
    own = (each.memory_info() for each in (gateway, *gateway.children()))
    return sum(each.rss - each.shared for each in own) + sum(large_bodies(gateway))
