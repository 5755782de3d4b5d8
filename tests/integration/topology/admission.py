"""Turns the state of a kubelet into a report, and asks the filter.

A state has the fields of a case in tests/fixtures/kubelet/admission-cases.json.
"""

import json
from collections import Counter

import msgspec

from moorage.cluster.quantity import format_amount
from moorage.cluster.timestamp import timestamp
from moorage.features.registry import reduce_manifest
from moorage.features.topology.keys import HEARTBEAT
from moorage_agent.kubelet_config import KubeletConfig
from moorage_agent.messages import decode_allocatable, decode_listing
from moorage_agent.pods import NodePod
from moorage_agent.reading import NodeReader, validate
from moorage_agent.report import annotations_of, zones_of
from tests.e2e.builders import manifest
from tests.integration.topology.node import replies, write_sysfs
from tests.unit.topology.builders import NOW, Topology

NODE = "node"


def _nodes(entry):
    return [int(node.get("ID", 0)) for node in entry.get("topology", {}).get("nodes", ())]


def _holdings(part):
    return {
        "cpus": [int(cpu) for cpu in part.get("cpu_ids", ())],
        "memory": [(each["memory_type"], int(each["size"]), _nodes(each)) for each in part.get("memory", ())],
        "devices": [(name, _nodes(each)) for each in part.get("devices", ()) for name in each["device_ids"]],
    }


def _cpus(numa):
    return sorted(cpu for core in numa["cores"] for cpu in core)


def write_machine(root, machine):
    write_sysfs(root, {each["id"]: (each.get("socket"), ",".join(map(str, _cpus(each)))) for each in machine})
    for numa in machine:
        pages = numa.get("hugepages", {}).get("hugepages-1Gi", 0) >> 30
        files = {
            f"node/node{numa['id']}/meminfo": f"Node {numa['id']} MemTotal: {numa['memory'] >> 10} kB",
            f"node/node{numa['id']}/hugepages/hugepages-1048576kB/nr_hugepages": pages,
        }
        for core in numa["cores"]:
            files |= {f"cpu/cpu{cpu}/topology/thread_siblings_list": ",".join(map(str, core)) for cpu in core}
        for name, content in files.items():
            path = root / "devices/system" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{content}\n")
    return root


def write_checkpoints(root, state):
    for name, content in state["checkpoints"].items():
        (root / name).write_text(json.dumps(content))
    return root


def agent_report(state, reader: NodeReader):
    pods = {
        each["name"]: map(_holdings, each["containers"]) for each in state["list"].get("pod_resources", ())
    }
    answers = replies(_holdings(state["allocatable"]), pods)
    reading = reader.read(
        decode_allocatable(answers["GetAllocatableResources"]),
        decode_listing(answers["List"]),
        {
            ("default", each["metadata"]["name"]): msgspec.json.decode(json.dumps(each), type=NodePod)
            for each in state["running"]
        },
        msgspec.convert(state["kubeletconfig"], KubeletConfig),
    )
    validate(reading, ["cpu", "memory"])
    status = {"topologyPolicy": reading.topology_policy, "topologyZone": zones_of(reading, {})}
    made = manifest("node.katalyst.kubewharf.io/v1alpha1", "CustomNodeResource", NODE, status=status)
    annotations = {key: value for key, value in annotations_of(reading).items() if value}
    made["metadata"]["annotations"] = annotations | {HEARTBEAT: timestamp(NOW)}
    return made


def exporter_report(state):
    """What resource-topology-exporter publishes. It charges a memory block in full to each zone."""

    def in_zone(parts, numa):
        amounts = Counter()
        for part in map(_holdings, parts):
            amounts["cpu"] += 1000 * len(set(part["cpus"]) & set(_cpus(numa)))
            amounts["example.com/gpu"] += sum(numa["id"] in nodes for _, nodes in part["devices"])
            for name, size, nodes in part["memory"]:
                amounts[name] += size * (numa["id"] in nodes)
        return +amounts

    containers = [each for pod in state["list"].get("pod_resources", ()) for each in pod["containers"]]
    zones = []
    for numa in state["machine"]:
        used, capacity = in_zone(containers, numa), {"cpu": 1000 * len(_cpus(numa)), "memory": numa["memory"]}
        resources = [
            {
                "name": name,
                "capacity": format_amount(name, capacity.get(name, amount)),
                "allocatable": format_amount(name, amount),
                "available": format_amount(name, max(0, amount - used[name])),
            }
            for name, amount in in_zone([state["allocatable"]], numa).items()
        ]
        zones.append({"name": f"node-{numa['id']}", "type": "Node", "resources": resources})
    names = ("topologyManagerPolicy", "topologyManagerScope")
    attributes = [{"name": name, "value": state["kubeletconfig"][name]} for name in names]
    return manifest(
        "topology.node.k8s.io/v1alpha2", "NodeResourceTopology", NODE, zones=zones, attributes=attributes
    )


def cluster_with(state, report):
    return Topology(manifest("v1", "Node", NODE, status=state["nodeStatus"]), report, *state["running"])


def rejection(state, report):
    return cluster_with(state, report).rejection(reduce_manifest(state["pod"])[2], NODE)
