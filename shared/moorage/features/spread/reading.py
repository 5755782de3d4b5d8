"""SpreadPolicy, NodeGroup and PropagationPolicy.

A spec that cannot be read still gives a record, with the error and whatever says which pods are
meant. Dropping it would let those pods pass unchecked.
"""

from typing import Annotated, Literal

import msgspec

from moorage.cluster.reading.meta import LabelSelector, Part, api_group
from moorage.cluster.reading.policy_object import Mode, SelectedPods, WithSpec, read_spec
from moorage.cluster.reading.workload import Count
from moorage.cluster.selector import match_labels
from moorage.features.spread.records import (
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


class GroupSpec(Part, frozen=True):
    name: Annotated[str, msgspec.Meta(min_length=1)]
    node_selector: LabelSelector
    weight: Weight = 1
    min: Count = 0
    max: Count | None = None


class SpreadSpec(Part, frozen=True):
    pod_selector: LabelSelector
    groups: Annotated[list[GroupSpec], msgspec.Meta(min_length=1, max_length=MAX_GROUPS)]
    when_full: Literal["Wait", "Overflow"] = "Wait"
    rebalance: bool = False
    mode: Mode = "Enforce"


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


def reduce_spread_policy(raw: bytes | msgspec.Raw) -> SpreadPolicy:
    spec, common = read_spec(raw, WithSpec[SpreadSpec])
    if spec is None:
        return SpreadPolicy(**common, **SelectedPods.of(raw))
    return SpreadPolicy(
        **common,
        pod_selector=spec.pod_selector.reduce(),
        groups=tuple(
            SpreadGroup(group.name, group.node_selector.reduce(), group.weight, group.min, group.max)
            for group in spec.groups
        ),
        when_full=spec.when_full,
        rebalance=spec.rebalance,
        mode=spec.mode,
    )


def reduce_node_group(raw: bytes | msgspec.Raw) -> NodeGroup:
    spec, common = read_spec(raw, WithSpec[NodeGroupSpec])
    if spec is None:
        return NodeGroup(**common)
    return NodeGroup(
        **common, selector=match_labels(spec.match_labels) or None, nodes=tuple(spec.nodes or ())
    )


def reduce_propagation_policy(raw: bytes | msgspec.Raw) -> PropagationPolicy:
    spec, common = read_spec(raw, WithSpec[PropagationSpec])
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


SPREAD_RESOURCES = (
    Resource(
        SPREAD_POLICIES,
        "moorage.dev/v1alpha1",
        "SpreadPolicy",
        reduce_spread_policy,
        optional=True,
        has_status=True,
        spec=SpreadSpec,
    ),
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
