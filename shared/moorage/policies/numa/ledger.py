"""What is free in each of a node's zones: its report, set against the pods that are really there."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from moorage.model.cluster import Cluster
from moorage.model.kinds import PODS_ON_NODE
from moorage.model.pod import Pod
from moorage.model.policy import NodeView
from moorage.model.quantity import Resources, add
from moorage.model.timestamp import unix_time
from moorage.model.topology.kinds import NODE_REPORTS, RESOURCE_TOPOLOGIES
from moorage.model.topology.pinning import Pins, at_once, pins_of
from moorage.model.topology.report import Report
from moorage.policies.numa.admission import placed
from moorage.policies.numa.machine import Machine, Step, Zones, machine_of, plan, vector

MIRROR = "kubernetes.io/config.mirror"
"""Holds the UID by which the kubelet knows a static pod."""
CLOCK_SKEW_SECONDS = 2
EXPORTER_SECONDS = 60
"""The usual period of a NodeResourceTopology's exporter."""
PERIODS_TO_REPORT = 3


@dataclass(frozen=True)
class Ledger:
    report: Report
    machine: Machine
    free: Zones
    """Less the pods that the report covers."""
    unreported: tuple[tuple[Step, ...], ...]
    """The plans of bound pods that it does not cover, oldest first."""
    period: int
    """The `exporter_period` in which it was drawn up."""

    @cached_property
    def likely_free(self) -> Zones:
        """With those pods where the kubelet most likely put them. For scores and displays."""
        free = self.free
        for steps in self.unreported:
            free = placed(self.machine, free, steps) or free
        return free


def report_of(cluster: Cluster, node: str) -> Report | None:
    """The CustomNodeResource, unless only the NodeResourceTopology has zones under a stated policy."""
    first, second = cluster.all(NODE_REPORTS).get(node), cluster.all(RESOURCE_TOPOLOGIES).get(node)
    if first and second and (first.policy == "none" or not (first.zones or first.error)):
        return second
    return first or second


def exporter_period(cluster: Cluster) -> int:
    """A coarse clock, which stands still if no report depends on the time."""
    return int(cluster.now // EXPORTER_SECONDS) if cluster.all(RESOURCE_TOPOLOGIES) else 0


def current_ledger(node: NodeView[Any]) -> Ledger | None:
    """Cached until the node changes or, for a report without names, an exporter's period ends."""
    ledger = node.derived(ledger_of)
    if ledger is None or ledger.report.names_pods or ledger.period == exporter_period(node.cluster):
        return ledger
    del node.cluster.derived_by_node[node.name][ledger_of]
    return node.derived(ledger_of)


def ledger_of(node: NodeView[Any]) -> Ledger | None:
    """None without a report."""
    layout = node.fixed(_layout)
    if layout is None:
        return None
    report, machine = layout
    if report.names_pods:
        used, unreported = _by_name(report, node.pods)
    else:
        used, unreported = _by_usage(report, machine, node)
    free = tuple(
        tuple(max(0, zone.allocatable.get(name, 0) - taken.get(name, 0)) for name in machine.resources)
        for zone, taken in zip(report.zones, used, strict=True)
    )
    plans = (plan(machine, pins) for pins in unreported)
    return Ledger(report, machine, free, tuple(filter(None, plans)), exporter_period(node.cluster))


def _layout(node: NodeView[Any]) -> tuple[Report, Machine] | None:
    report = report_of(node.cluster, node.name)
    return None if report is None else (report, machine_of(report))


def _age(pod: Pod) -> tuple[bool, str, str]:
    return not pod.started, pod.started, pod.created


def _by_name(report: Report, pods: Sequence[Pod]) -> tuple[list[Resources], list[tuple[Pins, ...]]]:
    """A consumer whose pod is gone no longer counts. One without a UID does, since no watch can tell."""
    uids = {pod.uid for pod in pods}
    uids.update([pod.annotations[MIRROR] for pod in pods if MIRROR in pod.annotations])
    used = []
    named: dict[str, set[str]] = {}
    for zone in report.zones:
        counted = []
        for consumer, amounts in zone.consumers.items():
            key, _, uid = consumer.rpartition("/")
            if not uid or uid in uids:
                named.setdefault(uid or key, set()).update(amounts)
                counted.append(amounts)
        used.append(add(*counted))
    unreported = []
    for pod in sorted([pod for pod in pods if pod.containers], key=_age):
        entries = [named[name] for name in (pod.uid, pod.key, pod.annotations.get(MIRROR)) if name in named]
        if not entries:
            unreported.append(pins_of(pod))
        elif not report.heartbeat:
            # Moorage's agent lists all that a pod pins. Katalyst's lists only the devices of some pods.
            unreported.append(_except(pins_of(pod), set().union(*entries)))
    return used, unreported


def _except(containers: tuple[Pins, ...], resources: Set[str]) -> tuple[Pins, ...]:
    """What a running pod keeps of other resources."""
    rest = (
        tuple(each for each in pins.amounts if each[0] not in resources) for pins in containers if pins.lasts
    )
    return tuple(Pins(amounts) for amounts in rest if amounts)


def _by_usage(
    report: Report, machine: Machine, node: NodeView[Any]
) -> tuple[list[Resources], list[tuple[Pins, ...]]]:
    """A victim's zone is unknown, so every zone is credited with it. The filter checks again afterwards."""
    pods = sorted((pod for pod in node.find(PODS_ON_NODE) if pod.containers), key=_age)
    unreported = _beyond_usage(report, machine, pods, exporter_period(node.cluster))
    staying, uncovered = {pod.uid for pod in node.pods}, {pod.uid for pod in unreported}
    freed = add(*(_kept(pod) for pod in pods if pod.uid not in staying and pod.uid not in uncovered))
    used = [
        {name: max(0, amount - freed.get(name, 0)) for name, amount in zone.used.items()}
        for zone in report.zones
    ]
    return used, [pins_of(pod) for pod in unreported if pod.uid in staying]


def _kept(pod: Pod) -> Resources:
    return at_once(pins for pins in pins_of(pod) if pins.lasts)


def _beyond_usage(report: Report, machine: Machine, pods: Sequence[Pod], period: int) -> list[Pod]:
    """For a report without names: pods that started after it, or that its usage is too small to include."""
    usage = add(*(zone.used for zone in report.zones))
    # Exporters list resources that they do not track, such as memory, as all available.
    tracked = [name for name in machine.resources if usage.get(name)]
    left = vector(tracked, usage)
    # A pod that replaces one of its size changes nothing in the object, which is then not written.
    seen_until = max(report.written + CLOCK_SKEW_SECONDS, (period - PERIODS_TO_REPORT) * EXPORTER_SECONDS)
    unreported = []
    for pod in pods:
        need = vector(tracked, _kept(pod))
        rest = tuple(total - part for total, part in zip(left, need, strict=True))
        is_newer = report.written and (not pod.started or unix_time(pod.started) > seen_until)
        if is_newer or not any(need) or min(rest) < 0:
            unreported.append(pod)
        else:
            left = rest
    return unreported
