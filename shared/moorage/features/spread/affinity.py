"""Writes each group of a policy as node affinity, by which any scheduler puts a pinned pod there."""

from collections.abc import Sequence

from moorage.cluster.labels import check_selector, invalid_label
from moorage.cluster.selector import Selector, is_satisfiable, negation
from moorage.features.spread.records import SpreadGroup


def group_affinities(groups: Sequence[SpreadGroup]) -> tuple[Selector, ...]:
    """Raises ValueError with the cause if some group cannot be written as one node selector term."""
    return tuple(_affinity(group, groups[:position]) for position, group in enumerate(groups))


def _affinity(group: SpreadGroup, earlier: Sequence[SpreadGroup]) -> Selector:
    """A node in several groups belongs to the first, so the affinity has to leave the earlier groups out.

    That takes one negated requirement for each. Negating two would take an "or", which cannot be added to
    a pod that has node affinity of its own.
    """
    selector = group.node_selector
    check_selector(selector, f"group {group.name}")
    for toleration in group.tolerations:
        if toleration.key and (text := invalid_label(toleration.key, [toleration.value])) is not None:
            raise ValueError(
                f"group {group.name} has a toleration with the invalid key or value {text[:80]!r}"
            )
    if not is_satisfiable(selector):
        raise ValueError(f"no node can match the selector of group {group.name}")
    for other in earlier:
        if is_satisfiable((*selector, *other.node_selector)):
            ways_out = [
                each for each in map(negation, other.node_selector) if is_satisfiable((*selector, each))
            ]
            if not ways_out:
                raise ValueError(
                    f"every node of group {group.name} belongs to the earlier group {other.name}"
                )
            if len(ways_out) > 1:
                raise ValueError(
                    f"group {group.name} cannot be written as node affinity, because it overlaps the earlier "
                    f"group {other.name} in more than one label; give the two different values of one label"
                )
            selector += (ways_out[0],)
    return selector
