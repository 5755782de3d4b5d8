"""What a kubelet would pin for a pod."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from moorage.cluster.pod import Container, Pod
from moorage.cluster.quantity import Resources, add, is_memory, peak


class Pins(NamedTuple):
    """The resources that the kubelet's managers assign to one container."""

    amounts: tuple[tuple[str, int], ...]
    role: Literal["app", "init", "sidecar"] = "app"

    @property
    def lasts(self) -> bool:
        """Whether the container keeps its resources. Later containers may reuse a plain init container's."""
        return self.role != "init"


def pins_of(pod: Pod) -> tuple[Pins, ...]:
    """What a kubelet with every manager on would pin for each container that has any, in starting order."""
    exclusive = _gets_exclusive_resources(pod)
    found = (Pins(_pinnable(each, exclusive), each.role) for each in pod.containers)
    return tuple(pins for pins in found if pins.amounts)


def at_once(containers: Iterable[Pins]) -> Resources:
    """The most that the pod has pinned at any time. A sidecar runs beside all that starts after it."""
    running: Resources = {}
    most: Resources = {}
    for pins in containers:
        together = add(running, dict(pins.amounts))
        most = peak(most, together)
        if pins.lasts:
            running = together
    return most


def exclusive_cpu(pod: Pod) -> int:
    """The CPU in `at_once`, which is asked of every pod on a node and so has a quicker way."""
    running = most = 0
    for container in pod.containers if _gets_exclusive_resources(pod) else ():
        cpu = container.requests.get("cpu", 0)
        together = running if cpu % 1000 else running + cpu
        most = max(most, together)
        if container.role != "init":
            running = together
    return most


def _gets_exclusive_resources(pod: Pod) -> bool:
    """The CPU manager and the memory manager skip every other pod. The device manager skips none."""
    return pod.guaranteed and not pod.pod_level_resources


def _pinnable(container: Container, exclusive: bool) -> tuple[tuple[str, int], ...]:
    def is_pinned(resource: str, amount: int) -> bool:
        if resource == "cpu":
            return exclusive and amount % 1000 == 0
        return exclusive if is_memory(resource) else "/" in resource

    return tuple(sorted(each for each in container.requests.items() if each[1] > 0 and is_pinned(*each)))
