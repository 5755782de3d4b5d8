"""What a report says is in use, set against the pods that are really on the node."""

from collections.abc import Sequence, Set
from typing import Any, NamedTuple

from moorage.cluster.kinds import PODS_ON_NODE
from moorage.cluster.pinning import Pins, pins_of
from moorage.cluster.pod import Pod
from moorage.cluster.quantity import Resources, add, is_memory
from moorage.cluster.timestamp import unix_time
from moorage.features.topology.keys import MIRROR
from moorage.features.topology.numa.machine import Machine, vector
from moorage.features.topology.report import Report
from moorage.framework.policy import NodeView

CLOCK_SKEW_SECONDS = 2
EXPORTER_SECONDS = 60
"""The usual period of a NodeResourceTopology's exporter."""
PERIODS_TO_REPORT = 3


class ReportedPod(NamedTuple):
    pod: Pod
    consumer: str = ""
    """The pod's name in the report, or "" if the report names no pods."""


class ZoneUsage(NamedTuple):
    amounts: list[Resources]
    """What is in use in each zone."""
    consumers: Set[str]
    """The report's consumers that still count."""
    reported: list[ReportedPod]
    unreported: list[tuple[Pins, ...]]
    """The containers of bound pods that the amounts do not include, oldest pod first."""


def usage_by_name(report: Report, pods: Sequence[Pod]) -> ZoneUsage:
    """A consumer whose pod is gone no longer counts. One without a UID does, since no watch can tell."""
    uids = {pod.uid for pod in pods}
    uids.update([pod.annotations[MIRROR] for pod in pods if MIRROR in pod.annotations])
    amounts = []
    consumers: dict[str, str] = {}
    for zone in report.zones:
        counted = []
        for consumer, held in zone.consumers.items():
            key, _, uid = consumer.rpartition("/")
            if not uid or uid in uids:
                consumers[uid or key] = consumer
                share = zone.assignments.get(consumer)
                counted.append(held | share.memory if share else held)
        amounts.append(add(*counted))
    usage = ZoneUsage(amounts, set(consumers.values()), [], [])
    for pod in sorted([pod for pod in pods if pod.containers], key=_age):
        names = (pod.uid, pod.key, pod.annotations.get(MIRROR))
        named = next((consumers[name] for name in names if name in consumers), None)
        if named is None:
            usage.unreported.append(_pinned_now(pod))
            continue
        usage.reported.append(ReportedPod(pod, named))
        if not report.heartbeat:
            # Moorage's agent lists all that a pod pins. Katalyst's lists only the devices of some pods.
            listed = {name for zone in report.zones for name in zone.consumers.get(named, ())}
            usage.unreported.append(_without(_pinned_now(pod), listed))
    return usage


def usage_by_amount(report: Report, machine: Machine, node: NodeView[Any], period: int) -> ZoneUsage:
    """Work out each zone's usage from a report that names no pods.

    A victim's zone is unknown, so every zone is credited with it. The filter checks again afterwards.
    """
    pods = sorted((pod for pod in node.find(PODS_ON_NODE) if pod.containers), key=_age)
    staying = {pod.uid for pod in node.pods}
    uncovered = {pod.uid for pod in _beyond_usage(report, machine, pods, period)}
    freed = add(*(kept_by(pod) for pod in pods if pod.uid not in staying and pod.uid not in uncovered))
    amounts = [
        {name: max(0, amount - freed.get(name, 0)) for name, amount in zone.used.items()}
        for zone in report.zones
    ]
    return ZoneUsage(
        amounts,
        set(),
        [ReportedPod(pod) for pod in pods if pod.uid in staying and pod.uid not in uncovered],
        [_pinned_now(pod) for pod in pods if pod.uid in staying and pod.uid in uncovered],
    )


def kept_by(pod: Pod) -> Resources:
    """What the kubelet's pod-resources API lists for the pod, which is all but its plain init containers."""
    return add(*(dict(pins.amounts) for pins in pins_of(pod) if pins.lasts))


def _age(pod: Pod) -> tuple[bool, str, str]:
    return not pod.started, pod.started, pod.created


def _pinned_now(pod: Pod) -> tuple[Pins, ...]:
    """The kubelet frees an init container's memory when the next container starts, but never its CPUs."""
    containers = pins_of(pod)
    if pod.phase == "Pending":
        return containers
    return tuple(
        pins if pins.lasts else Pins(tuple(each for each in pins.amounts if not is_memory(each[0])), "init")
        for pins in containers
    )


def _without(containers: tuple[Pins, ...], resources: Set[str]) -> tuple[Pins, ...]:
    return tuple(
        Pins(tuple(each for each in pins.amounts if each[0] not in resources), pins.role)
        for pins in containers
    )


def _beyond_usage(report: Report, machine: Machine, pods: Sequence[Pod], period: int) -> list[Pod]:
    """The pods that started after the report, or that its usage is too small to include."""
    usage = add(*(zone.used for zone in report.zones))
    # Exporters list resources that they do not track, such as memory, as all available.
    tracked = [name for name in machine.resources if usage.get(name)]
    left = vector(tracked, usage)
    # A pod that replaces one of its size changes nothing in the object, which is then not written.
    seen_until = max(report.written + CLOCK_SKEW_SECONDS, (period - PERIODS_TO_REPORT) * EXPORTER_SECONDS)
    # Where only the node's total of CPUs counts, it does not matter whose usage a new pod is matched with.
    zones_matter = machine.requires_alignment or machine.memory or machine.cpu is None
    unreported = []
    for pod in pods:
        need = vector(tracked, kept_by(pod))
        rest = tuple(total - part for total, part in zip(left, need, strict=True))
        is_newer = report.written and (not pod.started or unix_time(pod.started) > seen_until)
        if (is_newer and zones_matter) or not any(need) or min(rest) < 0:
            unreported.append(pod)
        else:
            left = rest
    return unreported
