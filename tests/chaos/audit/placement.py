"""Which pods wait although a node would take them."""

from tests.chaos.audit.limits import breaches
from tests.chaos.audit.listing import claims_of, home_of, labels, node_of, number, pods_by_owner, requested


def unplaced(listing):
    """One line for each. Ask it only about a listing that passes no limit."""
    lines = []
    for key, pod in listing["pods"].items():
        if not node_of(pod) and (
            node := next((each for each in listing["nodes"] if _fits(listing, key, each)), None)
        ):
            told = [each.get("message") for each in pod["status"].get("conditions", ())]
            lines.append(f"{key} would fit on {node}, and was told {told}")
    made = pods_by_owner(listing)
    for key, replica_set in listing["replicasets"].items():
        if made[replica_set["metadata"]["uid"]] < replica_set["spec"]["replicas"]:
            lines.append(f"{key} has not made all its pods")
    released = (key for key, each in listing["persistentvolumes"].items() if _is_leaving(each, listing))
    return lines + [f"{key} is about to make room" for key in released]


def _is_leaving(volume, listing):
    claim = listing["persistentvolumeclaims"].get("{namespace}/{name}".format_map(volume["spec"]["claimRef"]))
    return claim is None or "deletionTimestamp" in claim["metadata"]


def _fits(listing, key, name):
    pod, node = listing["pods"][key], listing["nodes"][name]
    if not pod["spec"].get("nodeSelector", {}).items() <= labels(node).items() or not _has_room(
        listing, pod, name
    ):
        return False
    volumes = dict(listing["persistentvolumes"])
    homes = {
        "{namespace}/{name}".format_map(each["spec"]["claimRef"]): home_of(each) for each in volumes.values()
    }
    for claim in claims_of(pod):
        if homes.get(claim, name) != name:
            return False
        if claim not in homes:
            volumes[claim] = _volume_for(listing["persistentvolumeclaims"][claim], name)
    pods = listing["pods"] | {key: pod | {"spec": pod["spec"] | {"nodeName": name}}}
    return not breaches(listing | {"pods": pods, "persistentvolumes": volumes})


def _has_room(listing, pod, name):
    """The scheduler's own check."""
    allocatable = listing["nodes"][name]["status"]["allocatable"]
    pods = [pod, *(each for each in listing["pods"].values() if node_of(each) == name)]
    wanted = {
        resource for each in pod["spec"]["containers"] for resource in each["resources"].get("requests", ())
    }
    return len(pods) <= number(allocatable["pods"]) and all(
        sum(requested(each, resource) for each in pods) <= number(allocatable.get(resource, 0))
        for resource in wanted
    )


def _volume_for(claim, node):
    affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [{"values": [node]}]}]}}
    return {"spec": {"capacity": claim["spec"]["resources"]["requests"], "nodeAffinity": affinity}}
