"""Every Kubernetes resource that Moorage watches, and the record that each becomes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote

import msgspec

from moorage.kube.objects.meta import api_group
from moorage.kube.objects.node import reduce_node
from moorage.kube.objects.pod import reduce_pod
from moorage.kube.objects.spread import reduce_node_group, reduce_propagation_policy, reduce_spread_policy
from moorage.kube.objects.workload import reduce_workload
from moorage.model import kinds
from moorage.model.kinds import Kind
from moorage.model.record import Record


@dataclass(frozen=True)
class Resource:
    records: Kind[Any]
    """Named after the resource's plural."""
    api_version: str
    kind: str
    reduce: Callable[[bytes | msgspec.Raw], Record]
    namespaced: bool = True
    optional: bool = False
    """A CRD. While it is not installed it is simply empty."""

    @property
    def group(self) -> str:
        return api_group(self.api_version)

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        parts = (*(("namespaces", namespace) if namespace else ()), self.records.name, name, subresource)
        rest = "/".join(quote(part, safe="") for part in parts if part)
        return f"/{'apis' if self.group else 'api'}/{self.api_version}/{rest}"


RESOURCES: dict[Kind[Any], Resource] = {
    resource.records: resource
    for resource in (
        Resource(kinds.NODES, "v1", "Node", reduce_node, namespaced=False),
        Resource(kinds.PODS, "v1", "Pod", reduce_pod),
        *(
            Resource(records, f"{group}/v1", kind, partial(reduce_workload, group, kind))
            for (group, kind), records in kinds.WORKLOAD_KINDS.items()
        ),
        Resource(
            kinds.SPREAD_POLICIES, "moorage.dev/v1alpha1", "SpreadPolicy", reduce_spread_policy, optional=True
        ),
        Resource(
            kinds.NODE_GROUPS, "group.kubeedge.io/v1alpha1", "NodeGroup", reduce_node_group, optional=True
        ),
        Resource(
            kinds.PROPAGATION_POLICIES,
            "policy.kubeedge.io/v1alpha1",
            "PropagationPolicy",
            reduce_propagation_policy,
            optional=True,
        ),
    )
}
