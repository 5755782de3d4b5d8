"""A seeded, varied cluster, pods for each policy, and where they fit, worked out without the policies."""

import json
import random
from dataclasses import dataclass

from tests.e2e.builders import GROUP, five_three_two, manifest
from tests.running import FIXTURES
from tests.unit.storage import builders as storage
from tests.unit.topology import builders as topology
from tests.world import owned, workload

PODS_PER_NODE = 30
SPREAD_APPS = 61
DEVICE = "example.com/vf"
POLICIES = ("spread", "storage", "numa", "overcommit", "rule")

_CAPTURED = json.loads((FIXTURES / "volcano-1.7" / "predicate.json").read_text())["task"]["Pod"]


@dataclass(frozen=True)
class Machine:
    name: str
    cpus: int
    gibibytes: int
    devices: tuple[int, int]
    tier: int


def machines(count):
    """About one in ten has next to nothing left of each thing. Names have 40 characters, as in a cloud."""
    dice = random.Random(count)

    def amount(most):
        return 1 if dice.random() < 0.1 else dice.randint(most // 4, most)

    return [
        Machine(
            f"{dice.choice('aaabbc')}-node-{number:05}.eu-north-1.compute.internal",
            7 + amount(56),
            amount(800),
            (amount(96), amount(96)),
            amount(100),
        )
        for number in range(count)
    ]


def objects(fleet):
    """Everything but the pods, by plural."""
    nodes, reports = [], []
    for each in fleet:
        real = {"original_allocatable_cpu": each.cpus, "original_capacity_cpu": each.cpus}
        labels = {GROUP: each.name[0], "kubernetes.io/hostname": each.name, "tier": str(each.tier)}
        nodes.append(
            topology.machine(each.name, cpu=2 * each.cpus, labels=labels, cpu_overcommit_ratio=2, **real)
        )
        zones = [topology.zone(**{DEVICE: count}) for count in each.devices]
        reports.append(topology.report(*zones, name=each.name, overcommit_cpu_manager="static"))
    apps = [f"web-{number}" for number in range(SPREAD_APPS)]
    rule = {
        "podSelector": {"matchLabels": {"ruled": "yes"}},
        "require": 'int(node.labels["tier"]) >= int(pod.labels["tier"])',
    }
    return {
        "nodes": nodes,
        "customnoderesources": reports,
        "nodelocalstorages": [storage.report(each.name, pool=each.gibibytes) for each in fleet],
        "replicasets": [_in_default(workload("ReplicaSet", app, replicas=1000)) for app in apps],
        "spreadpolicies": [_in_default(five_three_two(app=app)) for app in apps],
        "placementrules": [
            manifest(
                "moorage.dev/v1alpha1",
                "PlacementRule",
                "tiers",
                spec=rule | {"score": 'int(node.labels["tier"]) / 10'},
            )
        ],
    }


def resident(fleet, number, generation=0):
    """One of the pods that run already, in workloads of 30. It is as large as a real one."""
    app = f"app-{number // PODS_PER_NODE}"
    name, node = f"{app}-5f6d7c8b9-{number:06}", fleet[number % len(fleet)].name
    labels = _CAPTURED["metadata"]["labels"] | {"app": app, "pod-template-hash": "5f6d7c8b9"}
    meta = {
        "name": name,
        "namespace": f"team-{number // 3000}",
        "uid": f"{generation:018}{number:018}",
        "resourceVersion": str(generation + 1),
        "labels": labels,
    }
    meta |= {
        "annotations": {"prometheus.io/scrape": "true", "checksum/config": f"{number // PODS_PER_NODE:064}"}
    }
    made = owned(_CAPTURED | {"metadata": _CAPTURED["metadata"] | meta}, f"ReplicaSet/{app}-5f6d7c8b9")
    container = _CAPTURED["spec"]["containers"][0] | {
        "resources": {"requests": {"cpu": "500m", "memory": f"{1024 + number // PODS_PER_NODE}Mi"}}
    }
    status = {"phase": "Running", "qosClass": "Burstable", "startTime": "2026-01-01T00:00:00Z"}
    return made | {
        "spec": _CAPTURED["spec"] | {"nodeName": node, "containers": [container], "volumes": []},
        "status": status,
    }


def asking(name, policies, size):
    """A pod that concerns these policies. Each `size`, below SPREAD_APPS, is another demand."""
    requests, labels, volumes = {"memory": "1Gi"}, {"app": "plain"}, []
    if "storage" in policies:
        attributes = {"vgName": "pool", "size": f"{100 + size}Gi"}
        volumes = [{"name": "data", "csi": {"driver": storage.OPEN_LOCAL, "volumeAttributes": attributes}}]
    requests |= {DEVICE: str(16 + size)} if "numa" in policies else {}
    requests |= {"cpu": str(8 + size)} if "overcommit" in policies else {}
    labels |= {"ruled": "yes", "tier": str(10 + size)} if "rule" in policies else {}
    labels |= {"app": f"web-{size}"} if "spread" in policies else {}
    container = _CAPTURED["spec"]["containers"][0] | {"resources": {"requests": requests}}
    meta = {
        "name": name,
        "namespace": "default",
        "uid": name,
        "labels": labels,
        "annotations": {},
        "ownerReferences": [],
    }
    made = _CAPTURED | {
        "metadata": _CAPTURED["metadata"] | meta,
        "spec": _CAPTURED["spec"] | {"containers": [container], "volumes": volumes},
    }
    made |= {"status": {"phase": "Pending", "qosClass": "Burstable"}}
    return owned(made, f"ReplicaSet/web-{size}") if "spread" in policies else made


def fits(machine, policies, size, *, held):
    checks = {
        "spread": not held or machine.name[0] == "a",
        "storage": machine.gibibytes >= 100 + size,
        "numa": max(machine.devices) >= 16 + size,
        "overcommit": 2 * machine.cpus - PODS_PER_NODE / 2 >= 8 + size,
        "rule": machine.tier >= 10 + size,
    }
    return all(checks[policy] for policy in policies)


def score(machine, policies, size):
    """Of a machine that fits, before rounding."""
    spare = ((free - 16 - size) * 100 // free for free in machine.devices)
    scores = {
        "spread": {"a": 6, "b": 3, "c": 0}[machine.name[0]],
        "storage": round(10 * (1 - (machine.gibibytes - 100 - size) / machine.gibibytes), 1),
        "numa": min((percent for percent in spare if percent > 0), default=0) / 10,
        "rule": machine.tier // 10,
    }
    given = [scores[policy] for policy in policies if policy in scores]
    return sum(given) / (len(given) or 1)


def _in_default(made):
    return made | {"metadata": made["metadata"] | {"namespace": "default"}}
