"""Where pods are, read from the API server's own objects and never from Moorage."""

from collections import Counter

from moorage_cli.sandbox.client import Client, Object

PENDING = "Pending"
DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"


def is_active(pod: Object) -> bool:
    return "deletionTimestamp" not in pod["metadata"] and pod["status"]["phase"] in ("Pending", "Running")


def why_unschedulable(pod: Object) -> str | None:
    """Return the scheduler's message for a pod that it has tried and rejected."""
    for condition in pod["status"].get("conditions", []):
        if condition["type"] == "PodScheduled" and condition.get("reason") == "Unschedulable":
            return str(condition["message"])
    return None


async def count_placements(
    client: Client, namespace: str, node_label: str, *, labels: str = ""
) -> dict[str, int]:
    """Count active pods by the value of `node_label` on their node. Those without a node count as PENDING."""
    pods = await client.list("Pod", namespace, labels=labels)
    nodes = await client.list("Node", labels=node_label)
    values = {node["metadata"]["name"]: node["metadata"]["labels"][node_label] for node in nodes}
    names = (pod["spec"].get("nodeName") for pod in pods if is_active(pod))
    return dict(sorted(Counter(values.get(name, name) or PENDING for name in names).items()))


async def have_deletion_costs(client: Client, namespace: str, *, labels: str = "") -> bool:
    """Tell whether every active pod has the cost by which a ReplicaSet picks the pods to remove."""
    pods = await client.list("Pod", namespace, labels=labels)
    return all(DELETION_COST in pod["metadata"].get("annotations", {}) for pod in pods if is_active(pod))
