"""Every Kubernetes resource that Moorage watches, and the record that each becomes."""

from functools import partial
from typing import Any

from moorage.cluster import kinds
from moorage.cluster.devices import DEVICE_CLASSES
from moorage.cluster.kind import Kind
from moorage.cluster.reading.devices import reduce_device_class
from moorage.cluster.reading.node import reduce_node
from moorage.cluster.reading.pod import reduce_pod
from moorage.cluster.reading.workload import reduce_workload
from moorage.features.queues.reading import QUEUE_RESOURCES
from moorage.features.rules.reading import RULE_RESOURCE
from moorage.features.spread.reading import (
    SpreadSpec,
    reduce_node_group,
    reduce_propagation_policy,
    reduce_spread_policy,
)
from moorage.features.spread.records import NODE_GROUPS, PROPAGATION_POLICIES, SPREAD_POLICIES
from moorage.features.storage.reading.resources import STORAGE_RESOURCES
from moorage.features.topology.reading.resources import TOPOLOGY_RESOURCES
from moorage.kube.resource import Resource

# Optional because Kubernetes serves this version only from 1.34.
DEVICE_CLASS_RESOURCE = Resource(
    DEVICE_CLASSES, "resource.k8s.io/v1", "DeviceClass", reduce_device_class, namespaced=False, optional=True
)


RESOURCES: dict[Kind[Any], Resource] = {
    resource.records: resource
    for resource in (
        Resource(kinds.NODES, "v1", "Node", reduce_node, namespaced=False),
        Resource(kinds.PODS, "v1", "Pod", reduce_pod),
        *(
            Resource(records, f"{group}/v1", kind, partial(reduce_workload, group, kind))
            for (group, kind), records in kinds.WORKLOAD_KINDS.items()
            if records is not kinds.ROLLOUTS
        ),
        Resource(
            kinds.ROLLOUTS,
            "argoproj.io/v1alpha1",
            "Rollout",
            partial(reduce_workload, "argoproj.io", "Rollout"),
            optional=True,
        ),
        DEVICE_CLASS_RESOURCE,
        Resource(
            SPREAD_POLICIES,
            "moorage.dev/v1alpha1",
            "SpreadPolicy",
            reduce_spread_policy,
            optional=True,
            spec=SpreadSpec,
        ),
        Resource(NODE_GROUPS, "group.kubeedge.io/v1alpha1", "NodeGroup", reduce_node_group, optional=True),
        Resource(
            PROPAGATION_POLICIES,
            "policy.kubeedge.io/v1alpha1",
            "PropagationPolicy",
            reduce_propagation_policy,
            optional=True,
        ),
        RULE_RESOURCE,
        *QUEUE_RESOURCES,
        *STORAGE_RESOURCES,
        *TOPOLOGY_RESOURCES,
    )
}
