"""The overcommit labels and annotations that a node should have. Pure."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from typing import Any

from moorage.cluster.caching import cached
from moorage.cluster.kinds import PODS_ON_NODE
from moorage.cluster.node import Node
from moorage.cluster.quantity import format_amount
from moorage.cluster.real_size import OVERCOMMITTED, annotated_amount, parse_ratio, real_allocatable
from moorage.cluster.state import Cluster
from moorage.features.topology import keys
from moorage.features.topology.kinds import NODE_REPORTS, OVERCOMMIT_CONFIGS
from moorage.features.topology.overcommit.measured import Measuring
from moorage.features.topology.overcommit_records import (
    SECTIONS,
    OvercommitConfig,
    effective_ratio,
    scale_shared,
)
from moorage.features.topology.report import Report

Values = dict[str, str | None]
"""None removes a key."""

_ALL_ANNOTATIONS = (
    keys.OVERCOMMIT_ERROR,
    *(key.format(resource) for key, resource in product((keys.RATIO, keys.REALTIME_RATIO), OVERCOMMITTED)),
    *(
        key.format(section, resource)
        for key, section, resource in product(
            (keys.ORIGINAL, keys.TARGET, keys.PUBLISHED), SECTIONS, OVERCOMMITTED
        )
    ),
)


@cached(OVERCOMMIT_CONFIGS)
def configs_by_pool(cluster: Cluster) -> dict[str, OvercommitConfig]:
    """The config that applies to each pool. Of several, that is the newest."""
    configs = sorted(cluster.all(OVERCOMMIT_CONFIGS).values(), key=lambda each: (each.created, each.name))
    return {config.pool: config for config in configs if config.pool}


def config_of(node: Node, cluster: Cluster) -> OvercommitConfig | None:
    return configs_by_pool(cluster).get(node.labels.get(keys.POOL, ""))


def metadata_patch(node: Node, cluster: Cluster, measuring: Measuring | None = None) -> dict[str, Any]:
    """The patch that the node's metadata needs, if any. A node that never joined a pool is left alone."""
    if keys.POOL not in node.labels and keys.MANAGED not in node.labels:
        return {}
    labels: Values = {keys.MANAGED: "true"}
    if keys.POOL in node.labels or _is_inflated(node, cluster):
        annotations = wanted_annotations(
            node, config_of(node, cluster), cluster.all(NODE_REPORTS).get(node.name), measuring
        )
    else:
        labels, annotations = {keys.MANAGED: None}, dict.fromkeys(_ALL_ANNOTATIONS)
    patch = {"labels": _changed(labels, node.labels), "annotations": _changed(annotations, node.annotations)}
    return {part: changes for part, changes in patch.items() if changes}


def wanted_annotations(
    node: Node, config: OvercommitConfig | None, report: Report | None, measuring: Measuring | None = None
) -> Values:
    wanted: Values = {}
    errors = [f"NodeOvercommitConfig {config.name}: {config.error}"] if config and config.error else []
    for resource in OVERCOMMITTED:
        ratios = {keys.RATIO.format(resource): config.ratios.get(resource, "1") if config else "1"}
        measured = report.measured_ratios.get(resource) if report else None
        if measured is not None:
            ratios[keys.REALTIME_RATIO.format(resource)] = measured[:40]
            try:
                parse_ratio(measured)
            except ValueError as error:
                errors.append(f"the measured {resource} ratio counts as 1: {error}")
        if measuring and config:
            configured = parse_ratio(config.ratios.get(resource, "1"))
            ours = measuring.next_ratio(node, resource, configured)
            if measured is None or ours < effective_ratio(ratios, resource):
                ratios[keys.REALTIME_RATIO.format(resource)] = f"{ours:.2f}"
        pinned = 1000 * report.guaranteed_cpus if report and resource == "cpu" and report.pins("cpu") else 0
        wanted |= {keys.REALTIME_RATIO.format(resource): None, **ratios}
        wanted |= _targets(node, resource, effective_ratio(ratios, resource), pinned)
    return wanted | {keys.OVERCOMMIT_ERROR: "; ".join(errors) or None}


def has_foreign_webhook(node: Node) -> bool:
    """Katalyst's webhook takes any status write for the kubelet's, so ours would compound the ratio."""
    original, published = (key.format("allocatable", "cpu") for key in (keys.ORIGINAL, keys.PUBLISHED))
    return original in node.annotations and published not in node.annotations


def awaits_webhook(node: Node, cluster: Cluster) -> bool:
    """Whether a status write should change what the node shows, or at least record its real size."""
    if keys.MANAGED not in node.labels or has_foreign_webhook(node):
        return False
    for resource in OVERCOMMITTED:
        try:
            target = annotated_amount(node.annotations, keys.TARGET.format("allocatable", resource), resource)
        except ValueError:
            continue  # About to be replaced.
        if target is None:
            if node.annotations.get(keys.RATIO.format(resource), "1") != "1":
                return True
        elif node.allocatable.get(resource, 0) != _least_to_show(node, cluster, resource, target):
            return True
    return False


def _targets(node: Node, resource: str, ratio: float, pinned: int) -> Values:
    targets: Values = {}
    for section in SECTIONS:
        key, real = keys.ORIGINAL.format(section, resource), None
        with suppress(ValueError):
            real = annotated_amount(node.annotations, key, resource)
        if real is None:
            return {keys.TARGET.format(each, resource): None for each in SECTIONS}
        targets[keys.TARGET.format(section, resource)] = (
            node.annotations[key]
            if ratio == 1
            else format_amount(resource, scale_shared(real, pinned, ratio))
        )
    return targets


def _least_to_show(node: Node, cluster: Cluster, resource: str, target: int) -> int:
    """The target, or more while pods need what the webhook has published before."""
    promised = node.allocatable.get(resource, 0)
    with suppress(ValueError):
        published = annotated_amount(
            node.annotations, keys.PUBLISHED.format("allocatable", resource), resource
        )
        promised = max(promised, published or 0)
    if promised <= target:
        return target
    requested = sum(pod.requests.get(resource, 0) for pod in cluster.find(PODS_ON_NODE, node.name))
    return max(target, min(promised, requested))


def _is_inflated(node: Node, cluster: Cluster) -> bool:
    """Whether the node shows more than it has, or has to again for the sake of its pods."""
    try:
        sizes = {resource: real_allocatable(node, resource) for resource in OVERCOMMITTED}
    except ValueError:
        return True
    return any(
        max(node.allocatable.get(resource, 0), _least_to_show(node, cluster, resource, real)) > real
        for resource, real in sizes.items()
    )


def _changed(wanted: Values, present: Mapping[str, str]) -> Values:
    return {key: value for key, value in wanted.items() if present.get(key) != value}
