"""Counting arguments which show that pods are admitted in any order, without trying each case."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from operator import ge

from moorage.features.topology.numa.kubelet.admit import cpus_in
from moorage.features.topology.numa.kubelet.cpu_manager import in_whole_cores, splits_a_core
from moorage.features.topology.numa.machine import Machine, NodeState, Vector, Zones, one_holds, only
from moorage.features.topology.numa.plan import AdmissionPlan


def surely_admitted(
    machine: Machine, state: NodeState, coming: Sequence[AdmissionPlan], earlier: Sequence[AdmissionPlan]
) -> bool:
    """Whether each of the `coming` pods is admitted. False only means that counting cannot tell."""
    counts_cpus = not machine.requires_alignment or "full-pcpus-only" in machine.options
    if counts_cpus and not _enough_cpus(machine, state, coming, earlier):
        return False
    if not machine.requires_alignment and not machine.memory:
        return True
    free = free_outside_groups(machine, state)
    if machine.policy == "none":
        needs = [only(need, machine.memory) for pod in (*coming, *earlier) for need in pod.upper_bounds]
        return surely_fit(free, list(filter(any, needs)), ())
    if "align-by-socket" in machine.options:
        return False
    # An earlier pod that finds no single zone with room fails, unless the kubelet can spread it instead.
    must_fit = list(coming)
    others: list[Vector] = []
    for pod in earlier:
        if _may_spread(machine, pod):
            must_fit.append(pod)
        else:
            others += pod.upper_bounds
    needs = [need for pod in must_fit for need in pod.upper_bounds]
    everything = [*needs, *others]
    return all(_is_countable(free, pod, everything, machine) for pod in must_fit) and surely_fit(
        free, needs, others
    )


def free_outside_groups(machine: Machine, state: NodeState) -> Zones:
    """What each zone offers on its own. A zone in a memory group offers no memory that way."""
    if not machine.memory or max(map(len, state.memory_groups)) < 2:
        return state.free
    rest = [each for each in range(len(machine.resources)) if each not in machine.memory]
    zones = zip(state.free, state.memory_groups, strict=True)
    return tuple(only(free, rest) if len(group) > 1 else free for free, group in zones)


def _enough_cpus(
    machine: Machine, state: NodeState, coming: Sequence[AdmissionPlan], earlier: Sequence[AdmissionPlan]
) -> bool:
    if any(splits_a_core(machine, cpus_in(machine, need)) for pod in coming for need, _ in pod.containers):
        return False
    free = sum([cpus_in(machine, zone) for zone in state.free])
    if state.cores and "full-pcpus-only" in machine.options:
        free = in_whole_cores(machine, state.cores)
    return free >= sum([cpus_in(machine, need) for pod in (*coming, *earlier) for need in pod.upper_bounds])


def _may_spread(machine: Machine, pod: AdmissionPlan) -> bool:
    if machine.policy == "best-effort" or (pod.pod_hint and machine.memory and len(pod.containers) > 1):
        return True
    return not all(one_holds(machine.sizes, step.need) for step in pod.steps)


def _is_countable(free: Zones, pod: AdmissionPlan, everything: Sequence[Vector], machine: Machine) -> bool:
    """Whether any zones with room will do for the pod, so that it does not matter which the kubelet picks."""
    if pod.pod_hint:
        return pod.pod_hint == pod.steps[0].need
    if not pod.reusable_inits:
        return True
    # Later containers must follow an init container, so each zone that it could pick must have room for all.
    kinds = {
        tuple(amount > 0 for each, amount in enumerate(need) if each not in machine.memory)
        for need in pod.reusable_inits
    }
    total = tuple(map(sum, zip(*everything, strict=True)))
    possible = [zone for zone in free if any(all(map(ge, zone, need)) for need in pod.reusable_inits)]
    return len(kinds) == 1 and all(all(map(ge, zone, total)) for zone in possible)


def surely_fit(free: Zones, coming: Sequence[Vector], earlier: Sequence[Vector]) -> bool:
    """Whether each of `coming` finds a zone with room, whichever zones all the others took."""
    needs = [*coming, *earlier]
    if not coming or _count_that_fit(free, needs) >= len(needs):
        return True
    for need in dict.fromkeys(coming):
        others = list(needs)
        others.remove(need)
        if not _keeps_a_zone(free, need, others):
            return False
    return True


def _count_that_fit(free: Zones, needs: Sequence[Vector]) -> int:
    """How many fit if each is as large as the largest. That is exact for replicas of one container."""
    largest = [max(column) for column in zip(*needs, strict=True)]
    return sum(min(left // need for left, need in zip(zone, largest, strict=True) if need) for zone in free)


def _keeps_a_zone(free: Zones, need: Vector, others: Sequence[Vector]) -> bool:
    """Whether more zones have room than the others could fill, resource by resource."""
    roomy = [zone for zone in free if all(map(ge, zone, need))]
    fillable = 0
    for each, wanted in enumerate(need):
        if wanted:
            fillable += _most_filled(
                sorted(zone[each] - wanted for zone in roomy), [other[each] for other in others]
            )
    return fillable < len(roomy)


def _most_filled(slacks: Sequence[int], amounts: Sequence[int]) -> int:
    """Taking more than a zone's slack needs both an amount and a number of containers."""
    taking = [amount for amount in amounts if amount]
    if not taking:
        return 0
    largest = max(taking)
    by_amount = bisect_right(list(accumulate(slack + 1 for slack in slacks)), sum(taking))
    by_number = bisect_right(list(accumulate(slack // largest + 1 for slack in slacks)), len(taking))
    return min(by_amount, by_number)
