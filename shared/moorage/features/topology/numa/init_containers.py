"""What the init containers of reported pods still hold, where the report does not show it.

The kubelet's pod-resources API leaves out plain init containers. Their CPUs and devices stay with the pod
until it ends, and their memory until the next container starts. Only the kubelet's checkpoints show that,
so without them it is worked out from the pod's spec.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from moorage.cluster.pinning import Pins, at_once, pins_of
from moorage.cluster.quantity import Resources, is_memory, peak
from moorage.features.topology.numa.kubelet import cpu_manager
from moorage.features.topology.numa.kubelet.admit import may_have_two_threads
from moorage.features.topology.numa.machine import MILLICORES, Machine, NodeState, one_holds, vector
from moorage.features.topology.numa.usage import ReportedPod, kept_by
from moorage.features.topology.report import Report

MAX_UNITS = 1024
"""No pod is taken to hold more CPUs or devices, so that an absurd request costs no time."""


class Leftover(NamedTuple):
    amounts: Resources
    zone: int | None
    """The zone, or None if the resources could be in any."""


def leftovers(
    report: Report, machine: Machine, state: NodeState, reported: ReportedPod
) -> Iterator[Leftover]:
    pod, consumer = reported
    if all(container.role != "init" for container in pod.containers):
        return
    containers, listed = pins_of(pod), kept_by(pod)
    most = at_once(containers)
    held = [zone.consumers.get(consumer, {}) for zone in report.zones]
    of_inits = peak(*(dict(pins.amounts) for pins in containers if not pins.lasts))
    # The agent finds a pod in a checkpoint by its UID.
    known = () if consumer.endswith("/") else report.checkpoints
    memory: dict[int | None, Resources] = {}
    for name in machine.resources:
        manager = "cpu" if name == "cpu" else "memory" if is_memory(name) else "devices"
        if name not in of_inits or manager in known or (manager == "memory" and pod.phase != "Pending"):
            continue
        if consumer and not report.heartbeat and not any(name in each for each in held):
            continue  # All that the pod has of this resource is charged as unreported.
        zone = _zone_of_inits(machine, containers, held, name)
        amount = most[name] - listed.get(name, 0)
        if manager == "memory":
            memory.setdefault(zone, {})[name] = of_inits[name] if zone is None else amount
            continue
        if manager == "cpu" and machine.cpu is not None:
            amount = max(amount, _passed_over_cpus(machine, state, containers, held, zone))
        if zone is None and not one_holds(machine.sizes, vector(machine.resources, {name: of_inits[name]})):
            unit = MILLICORES if manager == "cpu" else 1  # The init container spanned zones.
            yield from [Leftover({name: unit}, None)] * min(amount // unit, MAX_UNITS)
        elif amount:
            yield Leftover({name: amount}, zone)
    yield from (Leftover(amounts, zone) for zone, amounts in memory.items())


def _zone_of_inits(
    machine: Machine, containers: tuple[Pins, ...], held: list[Resources], name: str
) -> int | None:
    """The zone in which the init containers got a resource, if the zones of the other containers tell."""
    if len(held) == 1:
        return 0
    if not machine.requires_alignment or "align-by-socket" in machine.options:
        return None
    if not all(
        one_holds(machine.sizes, vector(machine.resources, dict(pins.amounts))) for pins in containers
    ):
        return None
    zones = [
        zone for zone, amounts in enumerate(held) if (amounts if machine.scope == "pod" else name in amounts)
    ]
    if len(zones) != 1:
        return None
    if machine.scope == "pod":
        return zones[0]
    inits = [dict(pins.amounts) for pins in containers if not pins.lasts]
    apps = [dict(pins.amounts) for pins in containers if pins.role == "app"]
    if is_memory(name):
        # Memory ties no container to a zone. But the first zone had room for a smaller init container too.
        smaller = all(any(peak(init, app) == app for app in apps) for init in inits)
        return 0 if zones == [0] and smaller else None
    # A container that asks for the resource must include what is left to reuse.
    return zones[0] if any(name in app for app in apps) else None


def _passed_over_cpus(
    machine: Machine, state: NodeState, containers: tuple[Pins, ...], held: list[Resources], zone: int | None
) -> int:
    """The CPUs that the init containers keep because later ones were given whole zones or cores instead."""
    requests = tuple(
        (cpus, pins.lasts) for pins in containers if (cpus := dict(pins.amounts).get("cpu", 0) // MILLICORES)
    )
    largest = max(cpus for cpus, lasts in requests if not lasts)
    if "prefer-align-cpus-by-uncorecache" in machine.options:
        return largest * MILLICORES
    sizes, kept = cpu_manager.zone_sizes(machine), 0
    counts = [amounts.get("cpu", 0) // MILLICORES for amounts in held]
    if zone is None and any(0 < count == size for count, size in zip(counts, sizes, strict=True)):
        kept = largest - sum(count for count, size in zip(counts, sizes, strict=True) if count < size)
    threads = 2 if may_have_two_threads(machine) else machine.threads_per_core
    if threads > 1:
        split_cores = sum(cpus % threads > 0 for cpus, _ in requests)
        if not any(cpus % threads for cpus, lasts in requests if lasts):
            # What such a pod passes over lies on a core that is partly taken, and looks free in the report.
            zones = range(len(held)) if zone is None else [zone]
            split_cores = min(split_cores, sum(_split_cores(machine, state, each) for each in zones))
        kept = max(kept, *(_kept_in_one_zone(threads, requests, each) for each in range(split_cores + 1)))
    return kept * MILLICORES


def _split_cores(machine: Machine, state: NodeState, zone: int) -> int:
    assert machine.cpu is not None
    if state.cores:
        return sum(threads < machine.threads_per_core for threads in state.cores[zone])
    return state.free[zone][machine.cpu] // MILLICORES % 2


@lru_cache(maxsize=1024)
def _kept_in_one_zone(threads: int, requests: tuple[tuple[int, bool], ...], split_cores: int) -> int:
    """How many CPUs stay with the init containers in a large zone where so many cores had one free thread."""
    cores = (1,) * split_cores + (threads,) * min(sum(cpus for cpus, _ in requests), MAX_UNITS)
    size = ((len(cores) * threads * MILLICORES,),)
    machine = Machine("none", "container", ("cpu",), size, 0, (), (), (0,), threads, (), ("0",), ())
    pool = cpu_manager.pool_of((cores,))
    for cpus, lasts in requests:
        pool = next(cpu_manager.allocate(machine, cpus, None, pool, lasts=lasts), pool)
    return sum(pool.reusable[0])
