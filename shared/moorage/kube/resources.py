"""The Kubernetes resources that belong to no one feature."""

from functools import partial

from moorage.cluster import kinds
from moorage.cluster.devices import DEVICE_CLASSES
from moorage.cluster.metrics import NODE_SAMPLES, POD_SAMPLES
from moorage.cluster.namespaces import NAMESPACES
from moorage.cluster.reading.devices import reduce_device_class
from moorage.cluster.reading.metrics import reduce_node_metrics, reduce_pod_metrics
from moorage.cluster.reading.namespaces import reduce_namespace
from moorage.cluster.reading.node import reduce_node
from moorage.cluster.reading.pod import reduce_pod
from moorage.cluster.reading.workload import reduce_workload
from moorage.kube.resource import Resource

NAMESPACE_RESOURCE = Resource(NAMESPACES, "v1", "Namespace", reduce_namespace, namespaced=False)
SHARED_RESOURCES = (
    NAMESPACE_RESOURCE,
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
    # Optional because Kubernetes serves this version only from 1.34.
    Resource(
        DEVICE_CLASSES,
        "resource.k8s.io/v1",
        "DeviceClass",
        reduce_device_class,
        namespaced=False,
        optional=True,
    ),
)

# These have no watch, so they are polled. Their paths end in `nodes` and `pods`.
METRICS_API = "metrics.k8s.io/v1beta1"
NODE_METRICS_RESOURCE = Resource(
    NODE_SAMPLES, METRICS_API, "NodeMetrics", reduce_node_metrics, namespaced=False
)
POD_METRICS_RESOURCE = Resource(POD_SAMPLES, METRICS_API, "PodMetrics", reduce_pod_metrics)
METRICS_RESOURCES = (NODE_METRICS_RESOURCE, POD_METRICS_RESOURCE)
