"""The machine's NUMA nodes, as Linux describes them."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from moorage.cluster.quantity import Resources, format_amount
from moorage_agent.settings import ReadingError

T = TypeVar("T")

LARGEST_ID = 65535

_RANGE = re.compile(r"(\d{1,5})(?:-(\d{1,5}))?", re.ASCII)
_MEMORY_TOTAL = re.compile(r"MemTotal:\s+(\d+) kB", re.ASCII)
_PAGE_SIZE = re.compile(r"hugepages-(\d+)kB", re.ASCII)
_CORE_FILES = (("thread_siblings_list",), ("core_cpus_list",), ("physical_package_id", "core_id"))


@dataclass(frozen=True)
class NumaNode:
    id: int
    socket: int
    cpus: frozenset[int]
    cores: tuple[tuple[int, ...], ...]
    """The CPUs of each core, in the order of the cores' lowest CPUs."""
    memory: Resources
    """Memory and huge pages, in bytes."""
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
    """All NUMA nodes, by rising ID. One without CPUs is given the socket of the nearest one that has some."""
    system = sysfs / "devices/system"
    online = sorted(_read(system / "node/online", parse_id_list))
    cpus = {node: _read(system / f"node/node{node}/cpulist", parse_id_list) for node in online}
    # Some virtual machines give -1 for the socket.
    sockets = {
        node: max(0, _read(system / f"cpu/cpu{min(ids)}/topology/physical_package_id", int))
        for node, ids in cpus.items()
        if ids
    }
    if not sockets:
        raise ReadingError(f"{system / 'node'}: no NUMA node has a CPU")
    nodes = []
    for node in online:
        directory = system / f"node/node{node}"
        row = _read(directory / "distance", lambda text: [int(each) for each in text.split()])
        distances = dict(zip(online, row, strict=False))
        nearest = node if cpus[node] else min((distances.get(each, 0), each) for each in sockets)[1]
        cores = _cores(system, cpus[node])
        nodes.append(NumaNode(node, sockets[nearest], cpus[node], cores, _memory(directory), distances))
    return nodes


def _cores(system: Path, cpus: frozenset[int]) -> tuple[tuple[int, ...], ...]:
    """CPUs share a core if the first of `_CORE_FILES` that exist are equal for them."""
    cores: dict[tuple[str, ...], list[int]] = {}
    for cpu in sorted(cpus):
        identity: tuple[str, ...] = (f"cpu{cpu}",)
        for names in _CORE_FILES:
            with suppress(OSError):
                identity = tuple((system / f"cpu/cpu{cpu}/topology" / name).read_text() for name in names)
                break
        cores.setdefault(identity, []).append(cpu)
    return tuple(map(tuple, cores.values()))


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
