"""The machine's NUMA nodes, as Linux describes them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from moorage.model.quantity import Resources, format_amount
from moorage_agent.settings import ReadingError

T = TypeVar("T")

LARGEST_ID = 65535

_RANGE = re.compile(r"(\d{1,5})(?:-(\d{1,5}))?", re.ASCII)
_MEMORY_TOTAL = re.compile(r"MemTotal:\s+(\d+) kB", re.ASCII)
_PAGE_SIZE = re.compile(r"hugepages-(\d+)kB", re.ASCII)


@dataclass(frozen=True)
class NumaNode:
    id: int
    socket: int
    cpus: frozenset[int]
    memory: Resources
    """With huge pages, in bytes."""
    distances: dict[int, int]


def parse_id_list(text: str) -> frozenset[int]:
    """Such as `0-3,8`. Raises ValueError."""
    ids: set[int] = set()
    for part in text.strip().split(",") if text.strip() else ():
        match = _RANGE.fullmatch(part)
        if match is None or not int(match[1]) <= int(match[2] or match[1]) <= LARGEST_ID:
            raise ValueError(f"{text.strip()[:40]!r} is not a list such as 0-3,8")
        ids.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return frozenset(ids)


def read_numa_nodes(sysfs: Path) -> list[NumaNode]:
    """Those with CPUs, by rising ID."""
    system = sysfs / "devices/system"
    online = sorted(_read(system / "node/online", parse_id_list))
    nodes = []
    for node in online:
        directory = system / f"node/node{node}"
        if cpus := _read(directory / "cpulist", parse_id_list):
            socket = _read(system / f"cpu/cpu{min(cpus)}/topology/physical_package_id", int)
            distances = _read(directory / "distance", lambda text: [int(each) for each in text.split()])
            # Some virtual machines give -1 for the socket.
            nodes.append(
                NumaNode(
                    node, max(0, socket), cpus, _memory(directory), dict(zip(online, distances, strict=False))
                )
            )
    if not nodes:
        raise ReadingError(f"{system / 'node'}: no NUMA node has a CPU")
    return nodes


def _memory(directory: Path) -> Resources:
    memory = {"memory": _read(directory / "meminfo", _total_memory)}
    for pool in sorted(directory.glob("hugepages/hugepages-*kB")):
        size = _PAGE_SIZE.fullmatch(pool.name)
        if size and (pages := _read(pool / "nr_hugepages", int)):
            page_bytes = int(size[1]) * 1024
            memory[f"hugepages-{format_amount('memory', page_bytes)}"] = pages * page_bytes
    return memory


def _total_memory(meminfo: str) -> int:
    match = _MEMORY_TOTAL.search(meminfo)
    if match is None:
        raise ValueError("it has no MemTotal")
    return int(match[1]) * 1024


def _read(path: Path, parse: Callable[[str], T]) -> T:
    try:
        return parse(path.read_text())
    except OSError as error:
        raise ReadingError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise ReadingError(f"{path}: {error}") from None
