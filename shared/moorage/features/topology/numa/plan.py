"""A pod's requests, in the order and the units in which a kubelet admits them."""

from functools import lru_cache
from typing import NamedTuple

from moorage.cluster.pinning import Pins, at_once
from moorage.cluster.quantity import is_memory
from moorage.features.topology.numa.machine import Machine, Vector, vector
from moorage.features.topology.report import Scope


class AdmissionStep(NamedTuple):
    """What the kubelet aligns in one go: a container, or a whole pod."""

    need: Vector
    lasts: bool = True
    """Whether the container keeps its resources, which a plain init container does not."""


class AdmissionPlan(NamedTuple):
    containers: tuple[AdmissionStep, ...]
    """The containers that ask for something that this kubelet aligns, in starting order."""
    steps: tuple[AdmissionStep, ...]
    """What must find room in one set of zones: each container, or in scope `pod` the pod's peak."""
    pod_hint: Vector | None
    """What the managers give hints for in scope `pod`. It lacks huge pages that no app container has."""
    upper_bounds: tuple[Vector, ...]
    """The most that each step takes, which is when no container reuses an init container's CPUs."""
    reusable_inits: tuple[Vector, ...]
    """The init containers whose CPUs or devices tie later containers to their zones."""


def plan_of(machine: Machine, containers: tuple[Pins, ...]) -> AdmissionPlan | None:
    """How this kubelet would admit the pod, or None if it aligns nothing that the pod asks for."""
    return _plan(machine.resources, machine.scope, containers)


@lru_cache(maxsize=8192)  # Most nodes share a plan, although no two have quite the same memory.
def _plan(resources: tuple[str, ...], scope: Scope, pod: tuple[Pins, ...]) -> AdmissionPlan | None:
    steps = (AdmissionStep(vector(resources, dict(pins.amounts)), pins.lasts) for pins in pod)
    containers = tuple(step for step in steps if any(step.need))
    if not containers:
        return None
    if scope == "container":
        reusable = [each for each, name in enumerate(resources) if not is_memory(name)]
        inits = tuple(
            need for need, lasts in containers if not lasts and any(need[each] for each in reusable)
        )
        return AdmissionPlan(containers, containers, None, tuple(step.need for step in containers), inits)
    peak = at_once(pod)
    of_apps = {name for pins in pod if pins.role == "app" for name, _ in pins.amounts}
    hinted = {name: amount for name, amount in peak.items() if name in of_apps or not is_memory(name)}
    without_reuse = peak | {"cpu": sum(dict(pins.amounts).get("cpu", 0) for pins in pod)}
    whole = AdmissionStep(vector(resources, peak))
    return AdmissionPlan(
        containers, (whole,), vector(resources, hinted), (vector(resources, without_reuse),), ()
    )
