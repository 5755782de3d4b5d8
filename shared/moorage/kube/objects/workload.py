"""Deployments, ReplicaSets, StatefulSets and Jobs."""

from typing import Annotated

import msgspec

from moorage.kube.objects.meta import LabelSelector, Metadata, Part
from moorage.model.workload import Workload

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Percentage = Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,9}%$")]


class RollingUpdate(Part, frozen=True):
    max_surge: Count | Percentage = "25%"


class Strategy(Part, frozen=True):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdate = RollingUpdate()

    def surge(self, replicas: int) -> int:
        allowed = self.rolling_update.max_surge
        if self.type != "RollingUpdate":
            return 0
        return allowed if isinstance(allowed, int) else -(-replicas * int(allowed[:-1]) // 100)


class Ordinals(Part, frozen=True):
    start: Count = 0


class Spec(Part, frozen=True):
    replicas: Count | None = None
    parallelism: Count | None = None
    completions: Count | None = None
    selector: LabelSelector | None = None
    strategy: Strategy = Strategy()
    ordinals: Ordinals = Ordinals()


class WorkloadObject(Part, frozen=True):
    metadata: Metadata
    spec: Spec = Spec()


def reduce_workload(group: str, kind: str, raw: bytes | msgspec.Raw) -> Workload:
    workload = msgspec.json.decode(raw, type=WorkloadObject)
    meta, spec = workload.metadata, workload.spec
    asked = spec.parallelism if kind == "Job" else spec.replicas
    replicas = 1 if asked is None else asked
    if spec.completions is not None:
        replicas = min(replicas, spec.completions)
    revision = (meta.annotations or {}).get("deployment.kubernetes.io/revision", "")
    is_deployment = kind == "Deployment"
    return Workload(
        group=group,
        kind=kind,
        namespace=meta.namespace,
        name=meta.name,
        uid=meta.uid,
        labels=meta.labels or {},
        owner=meta.controller(),
        selector=spec.selector.reduce() if spec.selector and is_deployment else None,
        replicas=replicas,
        surge=spec.strategy.surge(replicas) if is_deployment else 0,
        revision=int(revision) if revision.isdecimal() and len(revision) < 19 else 0,
        first_ordinal=spec.ordinals.start,
    )
