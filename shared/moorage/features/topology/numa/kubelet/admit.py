"""The admission of one pod: hints and allocation, container by container."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple

from moorage.features.topology.numa.kubelet import cpu_manager, device_manager, memory_manager
from moorage.features.topology.numa.kubelet.cpu_manager import CpuPool, Threads
from moorage.features.topology.numa.kubelet.device_manager import Counts
from moorage.features.topology.numa.kubelet.memory_manager import MemoryPool
from moorage.features.topology.numa.kubelet.topology_manager import Hint, admissible_hints
from moorage.features.topology.numa.machine import MILLICORES, Machine, NodeState, Vector, fewest_zones, only
from moorage.features.topology.numa.plan import AdmissionPlan, AdmissionStep

MAX_BRANCHES = 64
"""The most ways of placing one pod's containers that are followed."""


class Outcomes(NamedTuple):
    """A pod can have several, since a device plugin picks the devices and a report may not show the cores."""

    states: tuple[NodeState, ...]
    """What may be free once the pod is admitted. The likeliest comes first."""
    may_fail: bool
    complete: bool = True
    """Whether every outcome was followed. There can be too many."""


class _Pools(NamedTuple):
    cpus: CpuPool | None
    memory: MemoryPool
    devices: tuple[tuple[Counts, Counts], ...]
    """The free and the reusable devices of each of `Machine.devices`."""


@lru_cache(maxsize=4096)
def admit(machine: Machine, state: NodeState, pod: AdmissionPlan, *, anywhere: bool = False) -> Outcomes:
    """Run the kubelet's admission. With `anywhere`, a container may take any equally good zones.

    That is for a pod that was admitted at an unknown time, when other pods may have filled the lower zones.
    """
    states: dict[NodeState, None] = {}
    may_fail, limit = False, None if anywhere else 1
    for variant, cores in _core_layouts(machine, state, pod):
        start = _pools_of(variant, state, cores)
        pod_hints = list(islice(_hints(variant, pod.pod_hint, start), limit)) if pod.pod_hint else [None]
        may_fail |= not pod_hints
        branches: list[tuple[Hint | None, _Pools]] = [(hint, start) for hint in pod_hints]
        for container in pod.containers:
            after = []
            for pod_hint, pools in branches:
                hints = [pod_hint] if pod_hint else islice(_hints(variant, container.need, pools), limit)
                found = [each for hint in hints for each in _allocate(variant, container, hint, pools, limit)]
                may_fail |= not found
                after += [(pod_hint, each) for each in found if (pod_hint, each) not in after]
                if len(after) > MAX_BRANCHES:
                    return Outcomes((), may_fail=True, complete=False)
            branches = after
        states |= dict.fromkeys(_state_of(machine, pools) for _, pools in branches)
    return Outcomes(tuple(states), may_fail)


def _core_layouts(
    machine: Machine, state: NodeState, pod: AdmissionPlan
) -> Iterator[tuple[Machine, Threads]]:
    """Cores decide which of an init container's CPUs are reused. Unknown cores may have two threads."""
    if machine.cpu is None or state.cores:
        yield machine, state.cores
        return
    free = [zone[machine.cpu] // MILLICORES for zone in state.free]
    yield machine, tuple((1,) * count for count in free)
    if may_have_two_threads(machine) and any(
        need[machine.cpu] for need, lasts in pod.containers if not lasts
    ):
        yield machine._replace(threads_per_core=2), tuple((1,) * (n % 2) + (2,) * (n // 2) for n in free)


def may_have_two_threads(machine: Machine) -> bool:
    """Whether the report is silent on cores, and each zone has an even number of CPUs."""
    return not machine.threads_per_core and not any(size % 2 for size in cpu_manager.zone_sizes(machine))


def _pools_of(machine: Machine, state: NodeState, cores: Threads) -> _Pools:
    none = (0,) * len(state.free)
    return _Pools(
        None if machine.cpu is None else cpu_manager.pool_of(cores),
        MemoryPool(state.free, state.memory_groups, {}),
        tuple((tuple(zone[each] for zone in state.free), none) for each in machine.devices),
    )


def _state_of(machine: Machine, pools: _Pools) -> NodeState:
    """What init containers still hold is not free."""
    free = [list(zone) for zone in pools.memory.free]
    cores = pools.cpus.free() if pools.cpus else ()
    for number, zone in enumerate(free):
        if machine.cpu is not None:
            zone[machine.cpu] = sum(cores[number]) * MILLICORES
        for position, (counts, _) in zip(machine.devices, pools.devices, strict=True):
            zone[position] = counts[number]
    return NodeState(
        tuple(map(tuple, free)), pools.memory.groups, cores if machine.threads_per_core > 1 else ()
    )


def _hints(machine: Machine, need: Vector, pools: _Pools) -> Iterator[Hint]:
    resources = [
        device_manager.hints(machine, position, need[position], *pool)
        for position, pool in zip(machine.devices, pools.devices, strict=True)
        if need[position]
    ]
    if pools.cpus and (cpus := cpus_in(machine, need)):
        resources.append(cpu_manager.hints(machine, cpus, pools.cpus))
    resources += memory_manager.hints(machine, only(need, machine.memory), pools.memory)
    return admissible_hints(machine, resources)


def _allocate(
    machine: Machine, container: AdmissionStep, hint: Hint, pools: _Pools, limit: int | None
) -> list[_Pools]:
    """The states after the managers have served a container. There are none if one of them fails it."""
    need, lasts = container
    cpus: list[CpuPool | None] = [pools.cpus]
    if pools.cpus and (count := cpus_in(machine, need)):
        cpus = list(cpu_manager.allocate(machine, count, hint.affinity, pools.cpus, lasts=lasts))
    memory = [pools.memory]
    if any(amounts := only(need, machine.memory)):
        masks = islice(memory_manager.affinities(machine, amounts, hint, pools.memory), limit)
        memory = [memory_manager.allocate(amounts, mask, pools.memory, lasts=lasts) for mask in masks]
    # Under `none` it does not matter where devices are, so they need not multiply the outcomes.
    devices = [
        sorted(device_manager.allocate(need[position], hint.affinity, *pool, lasts=lasts))[
            : 1 if machine.policy == "none" else None
        ]
        for position, pool in zip(machine.devices, pools.devices, strict=True)
    ]
    outcomes = (_Pools(cpu, block, rest) for cpu in cpus for block in memory for rest in product(*devices))
    return list(islice(outcomes, MAX_BRANCHES + 1))


def cpus_in(machine: Machine, need: Vector) -> int:
    """The whole CPUs that the CPU manager is asked for."""
    return 0 if machine.cpu is None else need[machine.cpu] // MILLICORES


def preferred_widths(machine: Machine, need: Vector) -> set[int]:
    """How many zones each manager prefers for its part of a request. 0 means more than there are."""
    widths = {
        device_manager.preferred_width(machine, each, need[each]) for each in machine.devices if need[each]
    }
    if cpus := cpus_in(machine, need):
        widths.add(device_manager.narrowest(cpu_manager.zone_sizes(machine), cpus))
    if any(memory := only(need, machine.memory)):
        widths.add(fewest_zones(machine.sizes, memory))
    return widths
