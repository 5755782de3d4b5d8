"""What a kubelet would pin for a pod."""

from collections.abc import Iterable
from typing import NamedTuple

from moorage.model.pod import Container, Pod
from moorage.model.quantity import Resources, add, peak
from moorage.model.topology.report import is_memory


class Pins(NamedTuple):
    """One container's."""

    amounts: tuple[tuple[str, int], ...]
    lasts: bool = True
    """False for a plain init container, whose share passes to the containers after it."""


def pins_of(pod: Pod) -> tuple[Pins, ...]:
    """In starting order, on a kubelet with every manager on. Containers with nothing to pin are left out."""
    found = (Pins(_pinnable(each, pod.guaranteed), each.role != "init") for each in pod.containers)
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
    for container in pod.containers if pod.guaranteed else ():
        cpu = container.requests.get("cpu", 0)
        together = running if cpu % 1000 else running + cpu
        most = max(most, together)
        if container.role != "init":
            running = together
    return most


def _pinnable(container: Container, guaranteed: bool) -> tuple[tuple[str, int], ...]:
    def is_pinned(resource: str, amount: int) -> bool:
        if resource == "cpu":
            return guaranteed and amount % 1000 == 0
        return guaranteed if is_memory(resource) else "/" in resource

    return tuple(sorted(each for each in container.requests.items() if each[1] > 0 and is_pinned(*each)))
