"""Pods with a spec of their own, and nodes with zones, taints and sizes."""

from moorage.features.registry import reduce_manifest
from tests import world
from tests.e2e.builders import HOSTNAME, ZONE


def node(name, zone="", *, taint="", cpu=64, room=110, **labels):
    """The name's first letter is its group."""
    made = world.node(name, room=room, **{HOSTNAME: name}, **({ZONE: zone} if zone else {}), **labels)
    made["status"]["allocatable"]["cpu"] = cpu
    return made | {"spec": {"taints": [{"key": taint, "effect": "NoSchedule"}] if taint else []}}


def pod(name="new", spec=None, **options):
    made = world.pod_manifest(name, **options)
    return reduce_manifest(made | {"spec": made["spec"] | (spec or {})})[2]


def requesting(**requests):
    return {"containers": [{"name": "main", "resources": {"requests": requests}}]}
