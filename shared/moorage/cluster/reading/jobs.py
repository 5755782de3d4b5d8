"""Volcano's Queue and PodGroup."""

import msgspec

from moorage.cluster.jobs import PodGroup, Queue
from moorage.cluster.quantity import Quantity, parse_resources
from moorage.cluster.reading.meta import Identified, Metadata, Part
from moorage.cluster.timestamp import unix_time


class PodGroupSpec(Part, frozen=True):
    queue: str = ""
    min_member: int = 0
    min_resources: dict[str, Quantity] | None = None


class PodGroupStatus(Part, frozen=True):
    phase: str = ""


class PodGroupObject(Part, frozen=True):
    metadata: Metadata
    spec: PodGroupSpec = PodGroupSpec()
    status: PodGroupStatus = PodGroupStatus()

    def reduce(self) -> PodGroup:
        meta, spec = self.metadata, self.spec
        return PodGroup(
            namespace=meta.namespace,
            name=meta.name,
            uid=meta.uid,
            created=unix_time(meta.creation_timestamp),
            labels=meta.labels or {},
            queue=spec.queue or "default",
            min_member=spec.min_member,
            min_resources=None if spec.min_resources is None else parse_resources(spec.min_resources),
            phase=self.status.phase or "Pending",
        )


def reduce_pod_group(raw: bytes | msgspec.Raw) -> PodGroup:
    return msgspec.json.decode(raw, type=PodGroupObject).reduce()


def reduce_queue(raw: bytes | msgspec.Raw) -> Queue:
    return Queue(msgspec.json.decode(raw, type=Identified).metadata.name)
