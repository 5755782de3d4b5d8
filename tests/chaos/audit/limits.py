"""Which limits a listing passes. It reads as much of each policy as the trials use."""

import re
from collections import Counter
from fractions import Fraction

from tests.chaos.audit.listing import home_of, labels, node_of, number, pods_by_owner, requested, selects
from tests.chaos.audit.load import ceiling, rack
from tests.chaos.audit.queues import budget, jobs

KATALYST = "katalyst.kubewharf.io/"


def breaches(listing):
    """One line for each, which begins with the policy's name."""
    nodes = listing["nodes"]
    placed = [(pod, nodes[node_of(pod)]) for pod in listing["pods"].values() if node_of(pod) in nodes]
    checks = (spread, rule, quota, jobs, budget, storage, numa, overcommit, ceiling, rack)
    return [f"{check.__name__}: {line}" for check in checks for line in check(listing, placed)]


def spread(listing, placed):
    # A ReplicaSet whose watch was cut can make too many pods. Those continue the division.
    made = pods_by_owner(listing)
    replicas = {
        each["metadata"]["uid"]: max(each["spec"]["replicas"], made[each["metadata"]["uid"]])
        for each in listing["replicasets"].values()
    }
    for name, policy in listing["spreadpolicies"].items():
        groups, counts = policy["spec"]["groups"], Counter()
        for pod, node in placed:
            if selects(policy["spec"]["podSelector"], pod) and not _passed_the_webhook_by(policy, pod):
                at = next((at for at, each in enumerate(groups) if selects(each["nodeSelector"], node)), None)
                counts[pod["metadata"]["ownerReferences"][0]["uid"], at] += 1
        for (owner, at), count in counts.items():
            if at is None:
                yield f"{name} has {count} pods outside its groups"
            elif count > (most := _seats(groups, groups[at], replicas[owner])):
                yield f"{name} has {count} pods in {groups[at]['name']}, which takes {most}"


def _passed_the_webhook_by(policy, pod):
    """While the webhook is down, a pod under weights alone lands anywhere. One under a max may not."""
    spec, annotations = policy["spec"], pod["metadata"].get("annotations", {})
    is_limited = any("max" in each for each in spec["groups"])
    is_unpinned = (
        node_of(pod) and "moorage.dev/group" not in annotations and not pod["spec"].get("schedulingGates")
    )
    return spec["enforceAt"] == "Admission" and not is_limited and is_unpinned


def _seats(groups, group, replicas):
    if all("max" in each for each in groups):
        return group["max"]

    def quotients(each):
        return [Fraction(each["weight"], 2 * held + 1) for held in range(replicas)]

    last = sorted((quotient for each in groups for quotient in quotients(each)), reverse=True)[replicas - 1]
    return sum(quotient >= last for quotient in quotients(group))


def rule(listing, placed):
    for name, each in listing["placementrules"].items():
        if "require" not in each["spec"]:
            continue
        label, value = re.fullmatch(r'node\.labels\["(.+)"\] == "(.+)"', each["spec"]["require"]).groups()
        for pod, node in placed:
            if selects(each["spec"]["podSelector"], pod) and labels(node).get(label) != value:
                yield f"{name} forbids {node_of(pod)} to {pod['metadata']['name']}"


def quota(listing, placed):
    def queue_of(pod):
        job = pod["metadata"].get("annotations", {}).get("scheduling.k8s.io/group-name")
        return job and listing["podgroups"][f"{pod['metadata']['namespace']}/{job}"]["spec"]["queue"]

    for policy in listing["queuepolicies"].values():
        for queue in policy["spec"].get("queues", ()):
            for limit in policy["spec"]["limits"]:
                pods = [
                    pod
                    for pod, node in placed
                    if queue_of(pod) == queue and selects(limit["nodeSelector"], node)
                ]
                for resource, most in limit["resources"].items():
                    if (used := sum(requested(pod, resource) for pod in pods)) > number(most):
                        yield f"{queue} has {used:g} {resource} of {most}"


def storage(listing, _):
    used = Counter()
    for volume in listing["persistentvolumes"].values():
        used[home_of(volume)] += number(volume["spec"]["capacity"]["storage"])
    sizes = {
        node: sum(each["allocatable"] for each in report["status"]["nodeStorageInfo"]["volumeGroups"])
        for node, report in listing["nodelocalstorages"].items()
    }
    for node, size in used.items():
        if size > sizes.get(node, 0):
            yield f"{node} has volumes of {size / 2**30:g}Gi on {sizes.get(node, 0) / 2**30:g}Gi"


def numa(listing, placed):
    for name, report in listing["customnoderesources"].items():
        status = report.get("status", {})
        if status.get("topologyPolicy", "").startswith("SingleNUMANode"):
            zones = [zone for socket in status["topologyZone"] for zone in socket["children"]]
            free = [number(zone["resources"]["allocatable"].get("cpu", 0)) for zone in zones]
            for cpus in _pinned(name, placed):  # As a kubelet does: the first zone with room.
                at = next((at for at, room in enumerate(free) if room >= cpus), None)
                if at is None:
                    yield f"{name} has no zone left for {cpus:g} CPUs"
                else:
                    free[at] -= cpus


def overcommit(listing, placed):
    for name, node in listing["nodes"].items():
        real = node["metadata"].get("annotations", {}).get(f"{KATALYST}original_allocatable_cpu")
        if real and (pinned := sum(_pinned(name, placed))) > number(real):
            yield f"{name} pins {pinned:g} CPUs of {real}"


def _pinned(node, placed):
    guaranteed = (
        pod for pod, _ in placed if node_of(pod) == node and pod["status"]["qosClass"] == "Guaranteed"
    )
    return [cpus for pod in guaranteed if (cpus := requested(pod, "cpu")).is_integer()]
