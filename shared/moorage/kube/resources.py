"""Every Kubernetes resource that Moorage watches, and the record that each becomes."""

from functools import partial
from typing import Any

from moorage.kube.objects.devices import DEVICE_CLASS_RESOURCE
from moorage.kube.objects.node import reduce_node
from moorage.kube.objects.pod import reduce_pod
from moorage.kube.objects.queues import QUEUE_RESOURCES
from moorage.kube.objects.rules import RULE_RESOURCE
from moorage.kube.objects.spread import (
    SpreadSpec,
    reduce_node_group,
    reduce_propagation_policy,
    reduce_spread_policy,
)
from moorage.kube.objects.storage.resources import STORAGE_RESOURCES
from moorage.kube.objects.topology.resources import TOPOLOGY_RESOURCES
from moorage.kube.objects.workload import reduce_workload
from moorage.kube.resource import Resource
from moorage.model import kinds
from moorage.model.kind import Kind
from moorage.model.spread import NODE_GROUPS, PROPAGATION_POLICIES, SPREAD_POLICIES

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
