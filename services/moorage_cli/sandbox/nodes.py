"""Made-up nodes. The scheduler asks no more of a node than a capacity and a Ready condition."""

from collections.abc import Mapping

from moorage_cli.sandbox.client import Object

_RESOURCES = {"cpu": "32", "memory": "128Gi", "ephemeral-storage": "500Gi", "pods": "110"}


def made_up_node(name: str, labels: Mapping[str, str], resources: Mapping[str, str] | None = None) -> Object:
    """Return a ready node, with `resources` laid over those of an ordinary server."""
    allocatable = {**_RESOURCES, **(resources or {})}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **labels},
        },
        "status": {
            "capacity": allocatable,
            "allocatable": allocatable,
            "conditions": [{"type": "Ready", "status": "True", "reason": "MadeUp"}],
        },
    }
