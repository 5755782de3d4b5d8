"""Pods, from a watch or from a scheduler's request."""

import uuid
from collections.abc import Mapping

import msgspec

from moorage.cluster.pod import SYSTEM_PRIORITIES, Container, InlineVolume, NodeTerm, Pod, Toleration
from moorage.cluster.pod_rules import NO_RULES, PodRules
from moorage.cluster.quantity import Quantity, Resources, add, parse_resources, peak, rounded
from moorage.cluster.reading.meta import Metadata, Part
from moorage.cluster.reading.pod_rules import PodAffinity, Port, TopologySpread
from moorage.cluster.reading.requests import ResourceRequirements, ResourceStatus, exact
from moorage.cluster.selector import Requirement, Selector, match_labels
from moorage.cluster.timestamp import unix_time

SIZING_ATTRIBUTES = ("vgName", "size", "spdk")


class ContainerSpec(Part, frozen=True):
    name: str = ""
    resources: ResourceRequirements = ResourceRequirements()
    restart_policy: str | None = None
    ports: list[Port] | None = None

    def requests(self) -> Resources:
        return parse_resources(self.resources.requested())


class NodeSelectorTerm(Part, frozen=True):
    match_expressions: tuple[Requirement, ...] | None = None
    match_fields: tuple[Requirement, ...] | None = None


class NodeSelector(Part, frozen=True):
    node_selector_terms: list[NodeSelectorTerm] | None = None

    def reduce(self, always: Selector = ()) -> tuple[NodeTerm, ...]:
        """`always` is added to each term."""
        return tuple(
            NodeTerm(always + (term.match_expressions or ()), term.match_fields or ())
            for term in self.node_selector_terms or ()
            if term.match_expressions or term.match_fields  # An empty term matches no node.
        )


class NodeAffinity(Part, frozen=True):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None


class Affinity(Part, frozen=True):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class GroupReference(Part, frozen=True):
    """`spec.schedulingGroup`, or `spec.workloadRef` in Kubernetes 1.35."""

    pod_group_name: str | None = None
    pod_group: str | None = None


class ClaimSource(Part, frozen=True):
    claim_name: str


class CsiSource(Part, frozen=True):
    driver: str
    volume_attributes: dict[str, str] | None = None

    def sizing(self) -> dict[str, str]:
        return {
            key: value for key, value in (self.volume_attributes or {}).items() if key in SIZING_ATTRIBUTES
        }


class PodVolume(Part, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Part | None = None
    empty_dir: Part | None = None
    csi: CsiSource | None = None

    def claim(self, pod_name: str) -> str:
        if self.persistent_volume_claim:
            return self.persistent_volume_claim.claim_name
        return "" if self.ephemeral is None else f"{pod_name}-{self.name}"


class SchedulingGate(Part, frozen=True):
    name: str


class PodSpec(Part, frozen=True):
    node_name: str = ""
    scheduler_name: str = "default-scheduler"
    priority: int | None = None
    priority_class_name: str = ""
    containers: list[ContainerSpec] | None = None
    init_containers: list[ContainerSpec] | None = None
    resources: ResourceRequirements | None = None
    overhead: dict[str, Quantity] | None = None
    node_selector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] | None = None
    volumes: list[PodVolume] | None = None
    topology_spread_constraints: list[TopologySpread] | None = None
    host_network: bool | None = None
    scheduling_group: GroupReference | None = None
    workload_ref: GroupReference | None = None
    scheduling_gates: list[SchedulingGate] | None = None

    def is_guaranteed(self) -> bool:
        """Work out the QoS class of a hand-written pod, which has no `status.qosClass`."""
        if self.resources and self.resources.requested():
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
        return required.reduce(always)

    def rules(self, namespace: str, labels: Mapping[str, str]) -> PodRules:
        affinity = self.affinity or Affinity()
        sidecars = (each for each in self.init_containers or () if each.restart_policy == "Always")
        ports = (port for each in (*sidecars, *(self.containers or ())) for port in each.ports or ())
        rules = PodRules(
            affinity.pod_affinity.reduce(namespace, labels) if affinity.pod_affinity else (),
            affinity.pod_anti_affinity.reduce(namespace, labels) if affinity.pod_anti_affinity else (),
            tuple(
                each.reduce(namespace, labels)
                for each in self.topology_spread_constraints or ()
                if each.when_unsatisfiable == "DoNotSchedule"
            ),
            tuple(filter(None, (port.reduce(bool(self.host_network)) for port in ports))),
        )
        return NO_RULES if rules == NO_RULES else rules

    def gang(self) -> str:
        group = self.scheduling_group or self.workload_ref or GroupReference()
        return group.pod_group_name or group.pod_group or ""


class PodCondition(Part, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None


class Termination(Part, frozen=True):
    finished_at: str | None = None


class Running(Part, frozen=True):
    started_at: str | None = None


class ContainerState(Part, frozen=True):
    running: Running | None = None
    terminated: Termination | None = None


class ContainerStatus(ResourceStatus, frozen=True):
    state: ContainerState | None = None


class PodStatus(ResourceStatus, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    qos_class: str = ""
    start_time: str | None = None
    nominated_node_name: str = ""
    conditions: list[PodCondition] | None = None
    container_statuses: list[ContainerStatus] | None = None
    init_container_statuses: list[ContainerStatus] | None = None
    resize: str = ""
    """Up to Kubernetes 1.32. Later versions have the condition PodResizePending."""

    def ended(self, ready: PodCondition | None) -> str:
        """A pod whose node was lost has no container that ended, but it did turn unready."""
        states = (
            each.state for each in (*(self.init_container_statuses or ()), *(self.container_statuses or ()))
        )
        times = (each.terminated.finished_at or "" for each in states if each and each.terminated)
        unready = ready.last_transition_time if ready and ready.status == "False" else None
        return max([unready or "", *times])

    def startup_seconds(self) -> int:
        states = (each.state.running for each in self.container_statuses or () if each.state)
        latest = max((each.started_at or "" for each in states if each), default="")
        return max(0, unix_time(latest) - unix_time(self.start_time)) if latest and self.start_time else 0

    def resize_is_infeasible(self) -> bool:
        return self.resize == "Infeasible" or any(
            (each.type, each.reason) == ("PodResizePending", "Infeasible") for each in self.conditions or ()
        )


class PodObject(Part, frozen=True):
    metadata: Metadata
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    def requests(self) -> Resources:
        """Sum the pod's requests as the scheduler does, rounding last."""
        spec, infeasible = self.spec, self.status.resize_is_infeasible()
        total, own = self._of_containers(infeasible), {}
        if spec.resources:
            # A pod's own limit stands in for its request unless its containers have one, or for huge pages.
            limits = exact(spec.resources.limits)
            own = {name: each for name, each in limits.items() if name not in total or "hugepages-" in name}
            own |= exact(spec.resources.requests)
            total |= own
        if spec.overhead:
            total = add(total, exact(spec.overhead))
        if own:  # The pod's own status includes its overhead.
            counted = self.status.counted(total, infeasible=infeasible)
            total |= {name: counted[name] for name in own}
        return {name: rounded(name, amount) for name, amount in total.items()}

    def limits(self, requests: Resources) -> Resources:
        """The limits of CPU and memory that are above the requests. Init containers are left out."""
        spec = self.spec
        sidecars = (each for each in spec.init_containers or () if each.restart_policy == "Always")
        lasting = [each.resources for each in (*sidecars, *(spec.containers or ()))]
        if not (spec.resources or any(each.limits for each in lasting)):
            return {}
        most = add(*(exact((each.requests or {}) | (each.limits or {})) for each in lasting))
        most = add(most | exact(spec.resources.limits if spec.resources else None), exact(spec.overhead))
        found = ((name, rounded(name, most.get(name, 0))) for name in ("cpu", "memory"))
        return {name: limit for name, limit in found if limit > requests.get(name, 0)}

    def _of_containers(self, infeasible: bool) -> Resources:
        """A sidecar runs beside all that starts after it."""
        statuses = (*(self.status.init_container_statuses or ()), *(self.status.container_statuses or ()))
        by_name = {each.name: each for each in statuses}

        def counted(container: ContainerSpec) -> Resources:
            wanted, status = exact(container.resources.requested()), by_name.get(container.name)
            return status.counted(wanted, infeasible=infeasible) if status else wanted

        sidecars: Resources = {}
        starting: Resources = {}
        for container in self.spec.init_containers or ():
            running = add(sidecars, counted(container))
            starting = peak(starting, running)
            if container.restart_policy == "Always":
                sidecars = running
        total = add(sidecars, *map(counted, self.spec.containers or ()))
        return peak(starting, total) if starting else total

    def reduce(self) -> Pod:
        meta, spec = self.metadata, self.spec
        if not meta.name:
            raise ValueError("the pod has no metadata.name")
        namespace = meta.namespace or "default"
        conditions = {condition.type: condition for condition in self.status.conditions or ()}
        scheduled, ready = conditions.get("PodScheduled"), conditions.get("Ready")
        guaranteed = self.status.qos_class == "Guaranteed" if self.status.qos_class else spec.is_guaranteed()
        requests, volumes = self.requests(), spec.volumes or ()
        is_starting = spec.node_name and not self.status.start_time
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
            rules=spec.rules(namespace, meta.labels or {}),
            gang=spec.gang(),
            guaranteed=guaranteed,
            pod_level_resources=bool(spec.resources and spec.resources.requested()),
            containers=spec.starting_order() if guaranteed or any("/" in name for name in requests) else (),
            overhead=parse_resources(spec.overhead),
            claims=tuple(dict.fromkeys(filter(None, (volume.claim(meta.name) for volume in volumes)))),
            inline_volumes=tuple(
                InlineVolume(volume.name, volume.csi.driver, volume.csi.sizing())
                for volume in volumes
                if volume.csi
            ),
            empty_dirs=tuple(volume.name for volume in volumes if volume.empty_dir is not None),
            scheduler=spec.scheduler_name,
            node=spec.node_name,
            nominated=self.status.nominated_node_name,
            phase=self.status.phase,
            reason=self.status.reason,
            started=self.status.start_time or "",
            bound=(scheduled.last_transition_time or "" if is_starting and scheduled else ""),
            ended=self.status.ended(ready) if self.status.phase in ("Succeeded", "Failed") else "",
            ready=ready is not None and ready.status == "True",
            deleting=meta.deletion_timestamp is not None,
            unschedulable=(
                f"{scheduled.last_transition_time or '-'} {scheduled.message}"
                if scheduled and scheduled.status == "False" and scheduled.reason != "SchedulingGated"
                else ""
            ),
            gates=tuple(gate.name for gate in spec.scheduling_gates or ()),
            limits=self.limits(requests),
            startup_seconds=self.status.startup_seconds(),
        )


_decode = msgspec.json.Decoder(PodObject).decode


def reduce_pod(raw: bytes | msgspec.Raw) -> Pod:
    return _decode(raw).reduce()
