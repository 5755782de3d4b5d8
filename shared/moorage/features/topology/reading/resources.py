"""NUMA topology and overcommit: the resources that are watched."""

from moorage.features.topology.kinds import NODE_REPORTS, OVERCOMMIT_CONFIGS, RESOURCE_TOPOLOGIES
from moorage.features.topology.reading.node_report import reduce_node_report
from moorage.features.topology.reading.overcommit_config import reduce_overcommit_config
from moorage.features.topology.reading.resource_topology import reduce_resource_topology
from moorage.kube.resource import Resource

NODE_REPORT_RESOURCE = Resource(
    NODE_REPORTS,
    "node.katalyst.kubewharf.io/v1alpha1",
    "CustomNodeResource",
    reduce_node_report,
    namespaced=False,
    optional=True,
)
TOPOLOGY_RESOURCES = (
    NODE_REPORT_RESOURCE,
    Resource(
        RESOURCE_TOPOLOGIES,
        "topology.node.k8s.io/v1alpha2",
        "NodeResourceTopology",
        reduce_resource_topology,
        namespaced=False,
        optional=True,
    ),
    Resource(
        OVERCOMMIT_CONFIGS,
        "overcommit.katalyst.kubewharf.io/v1alpha1",
        "NodeOvercommitConfig",
        reduce_overcommit_config,
        has_status=True,
        namespaced=False,
        optional=True,
    ),
)
