"""Whether a kubelet would admit a pod, when some pods before it are in zones that no report has told yet.

The pod itself gets the kubelet's own choice of zones. An earlier pod may be in any zones that had room for
it, since the order of admissions and departures is unknown. The pod must be admitted in every case.
"""

from collections.abc import Sequence

from moorage.features.topology.numa.bounds import free_outside_groups, surely_admitted
from moorage.features.topology.numa.kubelet.admit import admit
from moorage.features.topology.numa.machine import Machine, NodeState, one_holds
from moorage.features.topology.numa.plan import AdmissionPlan

MAX_CASES = 64
"""With more cases than this, a pod that counting does not let in waits for the next report."""


def admits(
    machine: Machine,
    state: NodeState,
    pod: AdmissionPlan,
    bound: Sequence[AdmissionPlan],
    held: Sequence[AdmissionPlan],
) -> bool:
    """`bound` pods come first. `held` ones may come before, after or never, and must keep their room."""
    if len(pod.containers) == 1 and machine.requires_alignment and not machine.options:
        # This is the most frequent pod, and one comparison for each zone usually decides it.
        need = pod.steps[0].need
        if not one_holds(free_outside_groups(machine, state), need):
            if one_holds(machine.sizes, need):
                return False
        elif not bound and not held:
            return True
    coming = [pod, *held]
    if surely_admitted(machine, state, coming, bound):
        return True
    # On a full node the likeliest case fails, which spares the search.
    if admit(machine, likely_state(machine, state, [*bound, *held]), pod).may_fail:
        return False
    after_bound = _cases(machine, {state}, bound, optional=False)
    for one in dict.fromkeys(coming):
        others = list(coming)
        others.remove(one)
        cases = _cases(machine, after_bound, others, optional=True)
        if not cases or any(admit(machine, case, one).may_fail for case in cases):
            return False
    return True


def likely_state(machine: Machine, state: NodeState, pods: Sequence[AdmissionPlan]) -> NodeState:
    """The state after the kubelet has admitted the pods in this order."""
    for pod in pods:
        state = next(iter(admit(machine, state, pod).states), state)
    return state


def _cases(
    machine: Machine, cases: set[NodeState], pods: Sequence[AdmissionPlan], *, optional: bool
) -> set[NodeState]:
    """Every state that the pods could leave, or none if those are too many."""
    for pod in pods:
        after = set(cases) if optional else set()
        for case in cases:
            outcomes = admit(machine, case, pod, anywhere=True)
            after.update(outcomes.states or [case])
            if len(after) > MAX_CASES or not outcomes.complete:
                return set()
        cases = after
    return cases
