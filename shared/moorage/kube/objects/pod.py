"""Pods, from a watch or from a scheduler's request."""

import uuid

import msgspec

from moorage.kube.objects.meta import Metadata, Part
from moorage.model.pod import SYSTEM_PRIORITIES, Container, InlineVolume, NodeTerm, Pod, Toleration
from moorage.model.quantity import Quantity, Resources, add, parse_resources, peak, rounded, thousandths
from moorage.model.selector import Requirement, match_labels

SIZING_ATTRIBUTES = ("vgName", "size", "spdk")


def _exact(quantities: dict[str, Quantity]) -> dict[str, int]:
    return {name: thousandths(quantity) for name, quantity in quantities.items()}


class Requirements(Part, frozen=True):
    requests: dict[str, Quantity] | None = None
    limits: dict[str, Quantity] | None = None

    def requested(self) -> dict[str, Quantity]:
        # The API server defaults requests to limits; hand-written files have not been through it.
        return (self.limits or {}) | (self.requests or {})

    def are_guaranteed(self) -> bool:
        limits, requests = parse_resources(self.limits), parse_resources(self.requests)
        return all(
            0 < limits.get(name, 0) == requests.get(name, limits.get(name)) for name in ("cpu", "memory")
        )


class ContainerSpec(Part, frozen=True):
    name: str = ""
    resources: Requirements = Requirements()
    restart_policy: str | None = None

    def requests(self) -> Resources:
        return parse_resources(self.resources.requested())


class Term(Part, frozen=True):
    match_expressions: tuple[Requirement, ...] | None = None
    match_fields: tuple[Requirement, ...] | None = None


class Terms(Part, frozen=True):
    node_selector_terms: list[Term] | None = None


class NodeAffinity(Part, frozen=True):
    required_during_scheduling_ignored_during_execution: Terms | None = None


class Affinity(Part, frozen=True):
    node_affinity: NodeAffinity | None = None


class ClaimSource(Part, frozen=True):
    claim_name: str


class CsiSource(Part, frozen=True):
    driver: str
    volume_attributes: dict[str, str] | None = None

    def sizing(self) -> dict[str, str]:
        return {
            key: value for key, value in (self.volume_attributes or {}).items() if key in SIZING_ATTRIBUTES
        }


class Volume(Part, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Part | None = None
    csi: CsiSource | None = None

    def claim(self, pod_name: str) -> str:
        if self.persistent_volume_claim:
            return self.persistent_volume_claim.claim_name
        return "" if self.ephemeral is None else f"{pod_name}-{self.name}"


class Spec(Part, frozen=True):
    node_name: str = ""
    scheduler_name: str = "default-scheduler"
    priority: int | None = None
    priority_class_name: str = ""
    containers: list[ContainerSpec] | None = None
    init_containers: list[ContainerSpec] | None = None
    resources: Requirements | None = None
    overhead: dict[str, Quantity] | None = None
    node_selector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] | None = None
    volumes: list[Volume] | None = None

    def requests(self) -> Resources:
        """As the scheduler sums them, rounding last. A sidecar runs beside all that starts after it."""
        sidecars: Resources = {}
        starting: Resources = {}
        for container in self.init_containers or ():
            running = add(sidecars, _exact(container.resources.requested()))
            starting = peak(starting, running)
            if container.restart_policy == "Always":
                sidecars = running
        total = add(sidecars, *[_exact(each.resources.requested()) for each in self.containers or ()])
        if starting:
            total = peak(starting, total)
        if self.resources:
            # A pod's own limit stands in for its request unless its containers have one, or for huge pages.
            limits = _exact(self.resources.limits or {})
            total |= {
                name: each for name, each in limits.items() if name not in total or "hugepages-" in name
            }
            total |= _exact(self.resources.requests or {})
        if self.overhead:
            total = add(total, _exact(self.overhead))
        return {name: rounded(name, exact) for name, exact in total.items()}

    def is_guaranteed(self) -> bool:
        """For a hand-written pod, which has no `status.qosClass`."""
        if self.resources:
            return self.resources.are_guaranteed()
        everyone = [*(self.init_containers or ()), *(self.containers or ())]
        return bool(everyone) and all(container.resources.are_guaranteed() for container in everyone)

    def starting_order(self) -> tuple[Container, ...]:
        return (
            *(
                Container(
                    each.name, each.requests(), "sidecar" if each.restart_policy == "Always" else "init"
                )
                for each in self.init_containers or ()
            ),
            *(Container(each.name, each.requests()) for each in self.containers or ()),
        )

    def node_terms(self) -> tuple[NodeTerm, ...] | None:
        always = match_labels(self.node_selector)
        affinity = self.affinity.node_affinity if self.affinity else None
        required = affinity.required_during_scheduling_ignored_during_execution if affinity else None
        if required is None:
            return (NodeTerm(always),) if always else None
        return tuple(
            NodeTerm(always + (term.match_expressions or ()), term.match_fields or ())
            for term in required.node_selector_terms or ()
            if term.match_expressions or term.match_fields  # An empty term matches no node.
        )


class Condition(Part, frozen=True):
    type: str
    status: str
    message: str = ""
    last_transition_time: str | None = None


class Status(Part, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    qos_class: str = ""
    start_time: str | None = None
    nominated_node_name: str = ""
    conditions: list[Condition] | None = None


class PodObject(Part, frozen=True):
    metadata: Metadata
    spec: Spec = Spec()
    status: Status = Status()

    def reduce(self) -> Pod:
        meta, spec = self.metadata, self.spec
        if not meta.name:
            raise ValueError("the pod has no metadata.name")
        namespace = meta.namespace or "default"
        conditions = {condition.type: condition for condition in self.status.conditions or ()}
        scheduled, ready = conditions.get("PodScheduled"), conditions.get("Ready")
        guaranteed = self.status.qos_class == "Guaranteed" if self.status.qos_class else spec.is_guaranteed()
        requests, volumes = spec.requests(), spec.volumes or ()
        return Pod(
            namespace=namespace,
            name=meta.name,
            uid=meta.uid or str(uuid.uuid5(uuid.NAMESPACE_URL, f"{namespace}/{meta.name}")),
            version=meta.resource_version,
            created=meta.creation_timestamp or "",
            labels=meta.labels or {},
            annotations=meta.small_annotations(),
            owner=meta.controller(),
            priority=SYSTEM_PRIORITIES.get(spec.priority_class_name, spec.priority or 0),
            requests=requests,
            node_terms=spec.node_terms(),
            tolerations=spec.tolerations or (),
            guaranteed=guaranteed,
            containers=spec.starting_order() if guaranteed or any("/" in name for name in requests) else (),
            overhead=parse_resources(spec.overhead),
            claims=tuple(dict.fromkeys(filter(None, (volume.claim(meta.name) for volume in volumes)))),
            inline_volumes=tuple(
                InlineVolume(volume.name, volume.csi.driver, volume.csi.sizing())
                for volume in volumes
                if volume.csi
            ),
            scheduler=spec.scheduler_name,
            node=spec.node_name,
            nominated=self.status.nominated_node_name,
            phase=self.status.phase,
            reason=self.status.reason,
            started=self.status.start_time or "",
            ready=ready is not None and ready.status == "True",
            deleting=meta.deletion_timestamp is not None,
            unschedulable=(
                f"{scheduled.last_transition_time or '-'} {scheduled.message}"
                if scheduled and scheduled.status == "False"
                else ""
            ),
        )


_decode = msgspec.json.Decoder(PodObject).decode


def reduce_pod(raw: bytes | msgspec.Raw) -> Pod:
    return _decode(raw).reduce()
