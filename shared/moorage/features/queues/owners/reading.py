"""JobSets, Kubeflow's jobs and Ray's clusters and jobs, cut down to the pods that they want."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from moorage.cluster.pod import Pod
from moorage.cluster.reading.meta import Metadata, Part
from moorage.cluster.reading.pod import PodObject, PodSpec
from moorage.cluster.reading.workload import Count, WorkloadStatus, suspended_at
from moorage.cluster.timestamp import unix_time
from moorage.cluster.workload import Role, Workload

RAY_HEAD = "headgroup"
RAY_SUBMITTER = Pod("", "", "", requests={"cpu": 500, "memory": 200 * 2**20})
"""What KubeRay asks for if a RayJob has no `submitterPodTemplate`."""


class Template(Part, frozen=True):
    spec: PodSpec = PodSpec()

    def reduce(self) -> Pod:
        pod = PodObject(Metadata(name="template"), self.spec).reduce()
        return Pod("", "", "", requests=pod.requests, node_terms=pod.node_terms, tolerations=pod.tolerations)


class JobSpec(Part, frozen=True):
    parallelism: Count = 1
    completions: Count | None = None
    template: Template = Template()


class JobTemplate(Part, frozen=True):
    spec: JobSpec = JobSpec()


class ReplicatedJob(Part, frozen=True):
    name: str
    replicas: Count = 1
    template: JobTemplate = JobTemplate()


class Replicas(Part, frozen=True):
    """A Kubeflow job's role, or a Ray cluster's group."""

    replicas: Count | None = None
    template: Template = Template()
    group_name: str = ""
    min_replicas: Count | None = None
    max_replicas: Count | None = None
    num_of_hosts: Count = 1
    suspend: bool | None = None


class RunPolicy(Part, frozen=True):
    suspend: bool | None = None


class OwnerSpec(Part, frozen=True):
    suspend: bool | None = None
    run_policy: RunPolicy = RunPolicy()
    replicated_jobs: list[ReplicatedJob] | None = None
    head_group_spec: Replicas = Replicas()
    worker_group_specs: list[Replicas] | None = None
    submission_mode: str = "K8sJobMode"
    submitter_pod_template: Template | None = None
    shutdown_after_job_finishes: bool = False


class RoleStatus(Part, frozen=True):
    name: str = ""
    succeeded: Count = 0


class OwnerStatus(WorkloadStatus, frozen=True):
    replicated_jobs_status: list[RoleStatus] | None = None
    replica_statuses: dict[str, RoleStatus] | None = None
    job_deployment_status: str = ""

    def succeeded_by_role(self) -> dict[str, int]:
        listed = {each.name: each.succeeded for each in self.replicated_jobs_status or ()}
        return listed | {name: each.succeeded for name, each in (self.replica_statuses or {}).items()}


class OwnerObject(Part, frozen=True):
    metadata: Metadata
    spec: dict[str, Any] = msgspec.field(default_factory=dict)
    status: OwnerStatus = OwnerStatus()


Roles = Callable[[OwnerObject, OwnerSpec], Iterator[Role]]


def job_set_roles(item: OwnerObject, spec: OwnerSpec) -> Iterator[Role]:
    done = item.status.succeeded_by_role()
    for each in spec.replicated_jobs or ():
        job = each.template.spec
        at_once = job.parallelism if job.completions is None else min(job.parallelism, job.completions)
        yield Role(max(0, each.replicas - done.get(each.name, 0)) * at_once, each.name, job.template.reduce())


def kubeflow_roles(item: OwnerObject, _: OwnerSpec) -> Iterator[Role]:
    """Each kind has its own key, such as `pytorchReplicaSpecs`. Pods show their role in lower case."""
    done = item.status.succeeded_by_role()
    for key in filter(lambda key: key.endswith("ReplicaSpecs"), item.spec):
        for name, each in msgspec.convert(item.spec[key], dict[str, Replicas]).items():
            count = 1 if each.replicas is None else each.replicas
            yield Role(max(0, count - done.get(name, 0)), name.lower(), each.template.reduce())


def ray_cluster_roles(_: OwnerObject, spec: OwnerSpec) -> Iterator[Role]:
    yield Role(1, RAY_HEAD, spec.head_group_spec.template.reduce())
    for each in spec.worker_group_specs or ():
        count = max(each.replicas or 0, each.min_replicas or 0)
        count = count if each.max_replicas is None else min(count, each.max_replicas)
        yield Role(
            0 if each.suspend else count * each.num_of_hosts, each.group_name.lower(), each.template.reduce()
        )


def ray_job_roles(_: OwnerObject, spec: OwnerSpec) -> Iterator[Role]:
    """Only the pod that submits the job. The others are its RayCluster's."""
    if spec.submission_mode == "K8sJobMode":
        yield Role(
            1, "", spec.submitter_pod_template.reduce() if spec.submitter_pod_template else RAY_SUBMITTER
        )


def no_roles(_item: OwnerObject, _spec: OwnerSpec) -> Iterator[Role]:
    """A TrainJob's pods are all its JobSet's."""
    return iter(())


def reduce_owner(group: str, kind: str, roles: Roles, raw: bytes | msgspec.Raw) -> Workload:
    item = msgspec.json.decode(raw, type=OwnerObject)
    meta, spec, status = item.metadata, msgspec.convert(item.spec, OwnerSpec), item.status
    owner = Workload(
        group=group,
        kind=kind,
        namespace=meta.namespace,
        name=meta.name,
        uid=meta.uid,
        labels=meta.labels or {},
        owner=meta.controller(),
        deleting=meta.deletion_timestamp is not None,
        created=unix_time(meta.creation_timestamp),
        roles=tuple(roles(item, spec)),
        has_succeeded_pods=any(status.succeeded_by_role().values()),
        # KubeRay refuses to suspend any other RayJob.
        can_suspend=kind != "RayJob" or spec.shutdown_after_job_finishes,
        suspended_at=suspended_at(meta),
    )
    is_suspended = (spec.suspend or spec.run_policy.suspend) and not owner.suspended_at
    has_ended = status.has_ended() or status.job_deployment_status in ("Complete", "Failed")
    return replace(owner, roles=()) if is_suspended or has_ended else owner
