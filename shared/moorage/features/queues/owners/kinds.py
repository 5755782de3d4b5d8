"""Every kind of owner that Moorage watches."""

from functools import partial
from typing import Any

from moorage.cluster.kind import Index, Kind
from moorage.cluster.kinds import WORKLOAD_KINDS, family
from moorage.cluster.reading.meta import api_group
from moorage.cluster.workload import Workload
from moorage.features.queues.owners.reading import (
    Roles,
    job_set_roles,
    kubeflow_roles,
    no_roles,
    ray_cluster_roles,
    ray_job_roles,
    reduce_owner,
)
from moorage.kube.resource import Resource

_KUBEFLOW_KINDS = ("PyTorchJob", "TFJob", "XGBoostJob", "PaddleJob", "JAXJob")


def _resource(api_version: str, kind: str, roles: Roles) -> Resource:
    reduce = partial(reduce_owner, api_group(api_version), kind, roles)
    records = Kind(f"{kind.lower()}s", Workload)
    return Resource(records, api_version, kind, reduce, optional=True)


OWNER_RESOURCES = (
    _resource("jobset.x-k8s.io/v1alpha2", "JobSet", job_set_roles),
    *(_resource("kubeflow.org/v1", kind, kubeflow_roles) for kind in _KUBEFLOW_KINDS),
    _resource("kubeflow.org/v2beta1", "MPIJob", kubeflow_roles),
    _resource("trainer.kubeflow.org/v1alpha1", "TrainJob", no_roles),
    _resource("ray.io/v1", "RayCluster", ray_cluster_roles),
    _resource("ray.io/v1", "RayJob", ray_job_roles),
)
OWNER_KINDS = WORKLOAD_KINDS | {(each.group, each.kind): each.records for each in OWNER_RESOURCES}
CHILDREN = {
    kind: Index(kind, lambda each: family(each.namespace, each.owner) if each.owner else None)
    for kind in OWNER_KINDS.values()
}
"""For each kind, its objects by their owner."""
SUSPENDED = [Index(kind, lambda each: True if each.suspended_at else None) for kind in OWNER_KINDS.values()]
"""The owners that Moorage has suspended."""


def suspension(owner: Workload, *, suspend: bool) -> dict[str, Any]:
    """The part of the spec that suspends or resumes the owner."""
    return {"runPolicy": {"suspend": suspend}} if owner.group == "kubeflow.org" else {"suspend": suspend}
