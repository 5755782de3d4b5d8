"""Deployments, ReplicaSets, StatefulSets, Jobs and Argo Rollouts."""

from typing import Annotated

import msgspec

from moorage.cluster.reading.meta import LabelSelector, Metadata, Part
from moorage.cluster.timestamp import unix_time
from moorage.cluster.workload import SUSPENDED_AT, Role, Workload

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Percentage = Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,9}%$")]


REVISION_ANNOTATIONS = ("deployment.kubernetes.io/revision", "rollout.argoproj.io/revision")
ENDED = ("Complete", "Completed", "Succeeded", "SuccessCriteriaMet", "Failed", "FailureTarget")
"""The conditions by which Jobs, JobSets and Kubeflow's jobs say that they will start no more pods."""


class RollingUpdate(Part, frozen=True):
    max_surge: Count | Percentage = "25%"

    def surge(self, replicas: int) -> int:
        allowed = self.max_surge
        return allowed if isinstance(allowed, int) else -(-replicas * int(allowed[:-1]) // 100)


class Canary(RollingUpdate, frozen=True):
    traffic_routing: Part | None = None


class Strategy(Part, frozen=True):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdate = RollingUpdate()
    canary: Canary | None = None
    """A Rollout's canary strategy. One that has none is blue-green."""

    def surge(self, kind: str, replicas: int) -> int:
        if kind == "Rollout":
            # Blue-green, and a canary with traffic routing, keep the old revision at its full size.
            is_rolling = self.canary is not None and self.canary.traffic_routing is None
            return self.canary.surge(replicas) if self.canary and is_rolling else replicas
        is_rolling = kind == "Deployment" and self.type == "RollingUpdate"
        return self.rolling_update.surge(replicas) if is_rolling else 0


class Ordinals(Part, frozen=True):
    start: Count = 0


class WorkloadSpec(Part, frozen=True):
    replicas: Count | None = None
    parallelism: Count | None = None
    completions: Count | None = None
    selector: LabelSelector | None = None
    strategy: Strategy = Strategy()
    ordinals: Ordinals = Ordinals()
    suspend: bool | None = None


class StatusCondition(Part, frozen=True):
    type: str = ""
    status: str = ""


class WorkloadStatus(Part, frozen=True):
    succeeded: Count = 0
    conditions: list[StatusCondition] | None = None

    def has_ended(self) -> bool:
        return any(each.type in ENDED and each.status == "True" for each in self.conditions or ())


class WorkloadObject(Part, frozen=True):
    metadata: Metadata
    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()

    def job_roles(self, replicas: int) -> tuple[Role, ...] | None:
        """A Job runs fewer pods near its end. One without `completions` starts none after a success."""
        spec, done = self.spec, self.status.succeeded
        if self.status.has_ended() or (spec.suspend and not suspended_at(self.metadata)):
            return ()
        left = (0 if done else replicas) if spec.completions is None else max(0, spec.completions - done)
        return None if left >= replicas else (Role(left),)


def suspended_at(meta: Metadata) -> int:
    return unix_time((meta.annotations or {}).get(SUSPENDED_AT))


def reduce_workload(group: str, kind: str, raw: bytes | msgspec.Raw) -> Workload:
    workload = msgspec.json.decode(raw, type=WorkloadObject)
    meta, spec = workload.metadata, workload.spec
    asked = spec.parallelism if kind == "Job" else spec.replicas
    replicas = 1 if asked is None else asked
    if spec.completions is not None:
        replicas = min(replicas, spec.completions)
    revision = next(filter(None, map((meta.annotations or {}).get, REVISION_ANNOTATIONS)), "")
    return Workload(
        group=group,
        kind=kind,
        namespace=meta.namespace,
        name=meta.name,
        uid=meta.uid,
        labels=meta.labels or {},
        owner=meta.controller(),
        selector=spec.selector.reduce() if spec.selector and kind == "Deployment" else None,
        replicas=replicas,
        surge=spec.strategy.surge(kind, replicas),
        revision=int(revision) if revision.isdecimal() and len(revision) < 19 else 0,
        first_ordinal=spec.ordinals.start,
        deleting=meta.deletion_timestamp is not None,
        created=unix_time(meta.creation_timestamp),
        roles=workload.job_roles(replicas) if kind == "Job" else None,
        has_succeeded_pods=workload.status.succeeded > 0,
        can_suspend=kind == "Job",
        suspended_at=suspended_at(meta),
    )
