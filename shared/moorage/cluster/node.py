"""Nodes."""

from msgspec import field

from moorage.cluster.quantity import Resources
from moorage.cluster.record import Record


class Taint(Record, frozen=True):
    key: str
    effect: str
    value: str = ""


CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


class Node(Record, frozen=True):
    name: str
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    allocatable: Resources = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    """The taints that keep pods off. A cordon appears as its taint."""
    unhealthy_devices: Resources = field(default_factory=dict)
    """How far each extended resource's capacity exceeds its allocatable."""
