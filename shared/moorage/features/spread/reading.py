"""SpreadPolicy, ClusterSpreadPolicy, NodeGroup and PropagationPolicy.

A spec that cannot be read still gives a record, with the error and whatever says which pods are
meant. Dropping it would let those pods pass unchecked.
"""

from functools import partial
from typing import Annotated, Any, Literal

import msgspec

from moorage.cluster.duration import Duration
from moorage.cluster.pod import Toleration
from moorage.cluster.reading.meta import LabelSelector, Part, api_group
from moorage.cluster.reading.policy_object import Mode, WithSpec, read_policy, read_spec
from moorage.cluster.reading.workload import Count
from moorage.cluster.selector import match_labels
from moorage.features.spread.records import (
    CLUSTER_SPREAD_POLICIES,
    NODE_GROUPS,
    PROPAGATION_POLICIES,
    SPREAD_POLICIES,
    NodeGroup,
    PropagationPolicy,
    ResourceSelector,
    SpreadGroup,
    SpreadPolicy,
    StaticWeight,
)
from moorage.kube.resource import Resource

MAX_GROUPS = 64

Weight = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
OwnerKind = Annotated[str, msgspec.Meta(pattern="^[A-Z][A-Za-z0-9]{0,62}$")]


class TolerationSpec(Part, frozen=True):
    key: str = ""
    operator: Literal["Equal", "Exists"] = "Equal"
    value: str = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""

    def __post_init__(self) -> None:
        if self.operator == "Exists" and self.value:
            raise ValueError("a toleration with operator Exists takes no value")
        if self.operator == "Equal" and not self.key:
            raise ValueError("a toleration without a key needs operator Exists")

    def reduce(self) -> Toleration:
        return Toleration(self.key, self.operator, self.value, self.effect)


class GroupSpec(Part, frozen=True):
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=253)]
    node_selector: LabelSelector
    weight: Count = 1
    min: Count = 0
    max: Count | None = None
    tolerations: Annotated[list[TolerationSpec], msgspec.Meta(max_length=16)] | None = None

    def reduce(self) -> SpreadGroup:
        tolerations = tuple(each.reduce() for each in self.tolerations or ())
        return SpreadGroup(
            self.name, self.node_selector.reduce(), self.weight, self.min, self.max, tolerations
        )


class SpreadScope(Part, frozen=True):
    """The fields that say which pods a policy governs. They count even if the others are invalid."""

    pod_selector: LabelSelector
    namespace_selector: LabelSelector = LabelSelector()
    excluded_owner_kinds: list[str] | None = None
    mode: str = "Enforce"
    enforce_at: str = "Scheduling"

    def reduce(self, *, is_namespaced: bool) -> dict[str, Any]:
        return {
            "pod_selector": self.pod_selector.reduce(),
            "namespace_selector": () if is_namespaced else self.namespace_selector.reduce(),
            "excluded_owner_kinds": tuple(self.excluded_owner_kinds or ()),
            "mode": "Audit" if self.mode == "Audit" else "Enforce",
            "enforce_at": "Admission" if self.enforce_at == "Admission" else "Scheduling",
        }


class SpreadSpec(Part, frozen=True):
    pod_selector: LabelSelector
    groups: Annotated[list[GroupSpec], msgspec.Meta(min_length=1, max_length=MAX_GROUPS)]
    excluded_owner_kinds: Annotated[list[OwnerKind], msgspec.Meta(max_length=32)] | None = None
    enforce_at: Literal["Scheduling", "Admission"] = "Scheduling"
    rounding: Literal["PerWorkload", "AcrossWorkloads"] = "PerWorkload"
    when_full: Literal["Wait", "Overflow"] = "Wait"
    overflow_after: str | None = None
    rebalance: bool = False
    mode: Mode = "Enforce"

    def __post_init__(self) -> None:
        self.overflow_seconds()
        if "CronJob" in (self.excluded_owner_kinds or ()):
            raise ValueError("excludedOwnerKinds: a pod does not show its CronJob; name Job instead")

    def overflow_seconds(self) -> float | None:
        try:
            return None if self.overflow_after is None else float(Duration.parse(self.overflow_after))
        except ValueError as error:
            raise ValueError(f"overflowAfter: {error}") from None


class ClusterSpreadSpec(SpreadSpec, frozen=True):
    namespace_selector: LabelSelector = LabelSelector()


class NodeGroupSpec(Part, frozen=True):
    match_labels: dict[str, str] | None = None
    nodes: list[str] | None = None


class ResourceName(Part, frozen=True):
    api_version: str
    kind: str
    namespace: str = ""
    name: str = ""


class ResourceSelectorSpec(ResourceName, frozen=True):
    label_selector: LabelSelector = LabelSelector()


class WeightEntry(Part, frozen=True):
    node_group_names: list[str]
    weight: Weight


class PlacementSpec(Part, frozen=True):
    static_weight_list: list[WeightEntry] | None = None


class PropagationScope(Part, frozen=True):
    resource_selectors: list[msgspec.Raw]


class PropagationSpec(Part, frozen=True):
    resource_selectors: list[ResourceSelectorSpec]
    placement: PlacementSpec = PlacementSpec()


def reduce_spread_policy(shape: type[SpreadPolicy], raw: bytes | msgspec.Raw) -> SpreadPolicy:
    is_namespaced = shape is SpreadPolicy
    wanted: type[WithSpec[Any]] = WithSpec[SpreadSpec] if is_namespaced else WithSpec[ClusterSpreadSpec]
    spec, common = read_policy(raw, wanted)
    scope, _ = read_spec(raw, WithSpec[SpreadScope])
    common |= scope.reduce(is_namespaced=is_namespaced) if scope else {}
    if not isinstance(spec, SpreadSpec):
        return shape(**common)
    return shape(
        **common,
        groups=tuple(group.reduce() for group in spec.groups),
        when_full=spec.when_full,
        rebalance=spec.rebalance,
        rounding=spec.rounding,
        overflow_after=spec.overflow_seconds(),
    )


def reduce_node_group(raw: bytes | msgspec.Raw) -> NodeGroup:
    spec, common = read_spec(raw, WithSpec[NodeGroupSpec])
    if spec is None:
        return NodeGroup(**common)
    return NodeGroup(
        **common, selector=match_labels(spec.match_labels) or None, nodes=tuple(spec.nodes or ())
    )


def reduce_propagation_policy(raw: bytes | msgspec.Raw) -> PropagationPolicy:
    spec, common = read_policy(raw, WithSpec[PropagationSpec])
    scope, _ = read_spec(raw, WithSpec[PropagationScope])
    entries = (spec.placement.static_weight_list if spec else None) or ()
    return PropagationPolicy(
        **common,
        resources=tuple(filter(None, map(_resource, scope.resource_selectors if scope else ()))),
        weights=tuple(StaticWeight(tuple(entry.node_group_names), entry.weight) for entry in entries),
    )


def _resource(raw: msgspec.Raw) -> ResourceSelector | None:
    """Read one selector. An unreadable one gives None, so that the others still name their pods."""
    try:
        named = msgspec.json.decode(raw, type=ResourceName)
        labels = (
            () if named.name else msgspec.json.decode(raw, type=ResourceSelectorSpec).label_selector.reduce()
        )
    except msgspec.ValidationError:
        return None
    return ResourceSelector(api_group(named.api_version), named.kind, named.namespace, named.name, labels)


OWN_RESOURCES = tuple(
    Resource(
        kind,
        "moorage.dev/v1alpha1",
        kind.type.__name__,
        partial(reduce_spread_policy, kind.type),
        namespaced=kind is SPREAD_POLICIES,
        optional=True,
        has_status=True,
        spec=spec,
    )
    for kind, spec in ((SPREAD_POLICIES, SpreadSpec), (CLUSTER_SPREAD_POLICIES, ClusterSpreadSpec))
)
SPREAD_RESOURCES = (
    *OWN_RESOURCES,
    Resource(
        NODE_GROUPS,
        "group.kubeedge.io/v1alpha1",
        "NodeGroup",
        reduce_node_group,
        optional=True,
        has_status=True,
    ),
    Resource(
        PROPAGATION_POLICIES,
        "policy.kubeedge.io/v1alpha1",
        "PropagationPolicy",
        reduce_propagation_policy,
        optional=True,
        has_status=True,
    ),
)
