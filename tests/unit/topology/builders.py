"""Nodes, reports and pods, with quantities as a manifest has them. `gpu` stands for example.com/gpu."""

from itertools import count

from moorage.cluster.kinds import SOURCE, SOURCE_KEY
from moorage.cluster.source import SourceStatus
from moorage.cluster.timestamp import timestamp
from moorage.features.registry import BuiltInConfig as Config
from moorage.features.registry import reduce_manifest
from moorage.features.topology.keys import KATALYST
from moorage.features.topology.numa.settings import NumaSettings
from moorage.framework.policy import NodeView
from tests.e2e.builders import manifest
from tests.world import World

GPU = "example.com/gpu"
NOW = 1_800_000_000
SINGLE, SINGLE_POD = "SingleNUMANodeContainerLevel", "SingleNUMANodePodLevel"
RESTRICTED, RESTRICTED_POD = "RestrictedContainerLevel", "RestrictedPodLevel"

_ALIASES = {"gpu": GPU, "hugepages": "hugepages-1Gi", "storage": "ephemeral-storage"}
_numbers = count()


def amounts(**quantities):
    return {_ALIASES.get(name, name): str(value) for name, value in quantities.items()}


def katalyst(**values):
    return {KATALYST + key: str(value) for key, value in values.items()}


def machine(name="n", *, cpu=32, memory="128Gi", labels=None, **annotations):
    """A Node. Annotations are named without Katalyst's prefix."""
    size = amounts(cpu=cpu, memory=memory, pods=110)
    made = manifest("v1", "Node", name, status={"capacity": dict(size), "allocatable": size})
    made["metadata"] |= {"annotations": katalyst(**annotations), "labels": labels or {}}
    return made


def zone(*, held=None, capacity=None, **allocatable):
    """`held` gives amounts by consumer."""
    resources = {"allocatable": amounts(**allocatable), "capacity": amounts(**allocatable | (capacity or {}))}
    allocations = [{"consumer": who, "requests": amounts(**what)} for who, what in (held or {}).items()]
    return {"type": "Numa", "resources": resources, "allocations": allocations}


def cpus(*counts):
    return [zone(cpu=each) for each in counts]


def report(*zones, name="n", policy=SINGLE, annotations=None, **katalyst_annotations):
    children = [each | {"name": str(number)} for number, each in enumerate(zones)]
    status = {
        "topologyPolicy": policy,
        "topologyZone": [{"type": "Socket", "name": "0", "children": children}],
    }
    made = manifest("node.katalyst.kubewharf.io/v1alpha1", "CustomNodeResource", name, status=status)
    made["metadata"]["annotations"] = katalyst(**katalyst_annotations) | (annotations or {})
    return made


def resource_topology(*available, name="n", size=8, costs=None, written=None, **attributes):
    """A NodeResourceTopology with so many of `size` CPUs available in each zone."""
    zones = [
        {
            "name": f"node-{number}",
            "type": "Node",
            "resources": [{"name": "cpu", "capacity": size, "allocatable": size, "available": free}],
            "costs": [
                {"name": f"node-{to}", "value": cost}
                for to, cost in enumerate(costs[number] if costs else ())
            ],
        }
        for number, free in enumerate(available)
    ]
    attributes = {"topologyManagerPolicy": "single-numa-node"} | attributes
    listed = [{"name": key, "value": value} for key, value in attributes.items() if value]
    made = manifest(
        "topology.node.k8s.io/v1alpha2", "NodeResourceTopology", name, zones=zones, attributes=listed
    )
    if written:
        made["metadata"]["managedFields"] = [{"time": timestamp(written), "fieldsV1": {"f:zones": {}}}]
    return made


def config(pool="pool1", name="", created="", **ratios):
    spec = {"nodeOvercommitSelectorVal": pool, "resourceOvercommitRatio": amounts(**ratios)}
    made = manifest(
        "overcommit.katalyst.kubewharf.io/v1alpha1", "NodeOvercommitConfig", name or pool, spec=spec
    )
    made["metadata"] |= {"creationTimestamp": created} if created else {}
    return made


def fixed(cpu, memory="1Mi", **more):
    """A container whose requests are its limits."""
    return {"resources": {"limits": amounts(cpu=cpu, memory=memory, **more)}}


def flexible(**requests):
    return {"resources": {"requests": amounts(**requests)}}


def sidecar(container):
    return container | {"restartPolicy": "Always"}


def pod_spec(*containers, init=(), **spec):
    def named(prefix, group):
        return [
            each | {"name": f"{prefix}-{number}", "image": "example.com/app"}
            for number, each in enumerate(group)
        ]

    return {"containers": named("app", containers), "initContainers": named("init", init), **spec}


def pod(*containers, name="", on="", status=None, annotations=None, **spec):
    """A record, whose UID is its name."""
    name = name or f"pod-{next(_numbers)}"
    made = manifest("v1", "Pod", name, spec=pod_spec(*containers, nodeName=on, **spec), status=status or {})
    made["metadata"] |= {"uid": name, "annotations": annotations or {}}
    return reduce_manifest(made)[2]


class Topology(World):
    def __init__(self, *manifests, pods=(), **numa):
        super().__init__(*manifests, config=Config(numa=NumaSettings(**numa)))
        self.set_time(NOW)
        for each in pods:
            self.put(each)

    def set_time(self, now):
        self.cluster.put(SOURCE, SOURCE_KEY, SourceStatus("open", now, live=True, at=now))

    def rejection(self, record, node="n", **options):
        """The engine's answer for one node, with the policy's own detail."""
        rejected = self.attempt(record).filter({node}, **options).rejected
        return next((rejection for _, rejection in rejected), None)

    def reason(self, record, node="n", **options):
        rejection = self.rejection(record, node, **options)
        return rejection and rejection.reason

    def view(self, node="n"):
        return NodeView(self.cluster.nodes[node], self.cluster, self.engine.policies[-1])
