"""Whether a kubelet would admit a pod, when some pods before it are in zones that no report has told yet.

The pod itself gets the kubelet's own choice: the lowest zones that fit. An earlier pod may be in any
zone that had room for it, since the order of admissions and departures is unknown. The pod must fit
in every case.
"""

from collections.abc import Iterator, Sequence
from operator import sub

from moorage.policies.numa.bounds import surely_fit
from moorage.policies.numa.machine import Machine, Mask, Step, Vector, Zones, holds, masks, one_holds

MOST_CASES = 48
"""More are merged into one that is at least as bad as each."""

Plan = Sequence[Step]


def admits(machine: Machine, free: Zones, pod: Plan, bound: Sequence[Plan], held: Sequence[Plan]) -> bool:
    """`bound` pods come first. `held` ones may come before, after or never, and must keep their room."""
    if not bound and not held:
        if len(pod) == 1 and pod[0].width == 1:
            return one_holds(free, pod[0].need)
        return placed(machine, free, pod) is not None
    rivals = [pod, *held]
    if surely_fit(
        free, [step for each in rivals for step in each], [step for each in bound for step in each]
    ):
        return True
    for one in dict.fromkeys(rivals):
        others = list(rivals)
        others.remove(one)
        if any(placed(machine, case, one) is None for case in _cases(machine, free, bound, others, one)):
            return False
    return True


def placed(machine: Machine, free: Zones, pod: Plan) -> Zones | None:
    """What the kubelet would have left, or None if it would fail the pod."""
    leader: set[int] = set()
    for step in pod:
        options = _options(machine, free, step)
        mask = next((mask for mask in options if not step.follows or leader.issubset(mask)), None)
        if mask is None:
            return None
        if step.leads:
            leader = set(mask)
        if step.lasts:
            free = take(machine, free, mask, step.need, packed=True)
    return free


def _cases(
    machine: Machine, free: Zones, bound: Sequence[Plan], held: Sequence[Plan], pod: Plan
) -> set[Zones]:
    """Every way in which the other pods could leave the zones."""
    earlier = [
        (step, sure) for sure, plans in ((True, bound), (False, held)) for each in plans for step in each
    ]
    # To a pod of one step, more room never hurts, and it is all the same which zone has it.
    simple = len(pod) == 1 and all(step.width <= 1 for step in (*pod, *(step for step, _ in earlier)))
    cases = {free}
    for step, sure in earlier:
        if not step.lasts:
            continue
        after = set() if sure or simple else set(cases)
        for case in cases:
            taken = [
                take(machine, case, mask, step.need, packed=False) for mask in _options(machine, case, step)
            ]
            after.update(tuple(sorted(each)) if simple else each for each in taken or [case])
        cases = after if len(after) <= MOST_CASES else {_floor(after)}
    return cases


def _floor(cases: set[Zones]) -> Zones:
    return tuple(tuple(map(min, *versions)) for versions in zip(*cases, strict=True))


def _options(machine: Machine, free: Zones, step: Step) -> Iterator[Mask]:
    # The memory manager spreads a container only over zones in which it has pinned nothing else.
    spreads_memory = step.width > 1 and any(step.need[each] for each in machine.memory)
    for mask in masks(len(free), step.width) if step.width else ():
        if holds(free, mask, step.need) and not (
            spreads_memory
            and any(free[zone][each] < machine.sizes[zone][each] for zone in mask for each in machine.memory)
        ):
            yield mask


def take(machine: Machine, free: Zones, mask: Mask, need: Vector, *, packed: bool) -> Zones:
    """Of several zones each is charged in full, as the split is unknown. `packed` fills them in turn."""
    zones = list(free)
    if len(mask) == 1:
        zones[mask[0]] = tuple(map(sub, free[mask[0]], need))
        return tuple(zones)
    closed = machine.memory if any(need[each] for each in machine.memory) else ()
    for zone in mask:
        share = tuple(map(min, free[zone], need))
        zones[zone] = tuple(
            0 if each in closed else left - share[each] for each, left in enumerate(free[zone])
        )
        if packed:
            need = tuple(map(sub, need, share))
    return tuple(zones)
