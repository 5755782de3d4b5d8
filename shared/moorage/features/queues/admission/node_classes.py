"""The sets of nodes that a pod can be kept to, so that it counts under known limits by node class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from moorage.cluster.caching import cached
from moorage.cluster.kinds import NODES, PODS
from moorage.cluster.pod import NodeTerm, Pod
from moorage.cluster.selector import Requirement, Selector, is_satisfiable, negation
from moorage.cluster.state import Cluster
from moorage.features.queues.limits import QueueLimit
from moorage.features.queues.records import QUEUE_POLICIES
from moorage.framework.policy import NodeView
from moorage.framework.room import Needs


@dataclass(frozen=True, eq=False)
class NodeClass:
    limits: tuple[QueueLimit, ...] = ()
    """The limits whose `nodeSelector` its nodes match."""
    affinity: Selector = ()
    nodes: tuple[str, ...] = ()


ANYWHERE = NodeClass()


def could_land_under(limit: QueueLimit, terms: tuple[NodeTerm, ...] | None, affinity: Selector = ()) -> bool:
    selector = (*affinity, *(limit.spec.node_selector or ()))
    return any(is_satisfiable((*term.labels, *selector)) for term in terms or (NodeTerm(),))


def node_classes(pod: Pod | None, limits: Sequence[QueueLimit], cluster: Cluster) -> Sequence[NodeClass]:
    """Those under the fewest limits come first, which leaves scarce quota to pods that have no choice."""
    if pod is None:
        return [ANYWHERE]
    relevant = tuple(
        each
        for each in limits
        if each.by_class and each.counts(pod.requests) and could_land_under(each, pod.node_terms)
    )
    return _classes(cluster, Needs.of(pod, cluster), relevant) if relevant else [ANYWHERE]


def room_in(node_class: NodeClass, pod: Pod, most: int, cluster: Cluster) -> int:
    """An estimate of how many such pods its nodes could take now."""
    return _room(cluster, node_class, Needs.of(pod, cluster), most)


@cached(NODES, PODS)
def _room(cluster: Cluster, node_class: NodeClass, needs: Needs, most: int) -> int:
    total = 0
    for name in node_class.nodes:
        total += needs.copies_that_fit(NodeView(cluster.nodes[name], cluster), most - total)
        if total >= most:
            break
    return total


@cached(NODES, QUEUE_POLICIES)
def _classes(cluster: Cluster, needs: Needs, limits: tuple[QueueLimit, ...]) -> Sequence[NodeClass]:
    members: dict[tuple[tuple[QueueLimit, ...], Selector], list[str]] = {}
    known: dict[tuple[bool, ...], tuple[tuple[QueueLimit, ...], Selector]] = {}
    requirements = [each for limit in limits for each in limit.spec.node_selector or ()]
    for node in cluster.nodes.values():
        if needs.lasting_obstacle(node) is None:
            matched = tuple(each.matches(node.labels) for each in requirements)
            if matched not in known:
                known[matched] = _class_of(limits, dict(zip(requirements, matched, strict=True)))
            members.setdefault(known[matched], []).append(node.name)
    found = [NodeClass(*each, tuple(names)) for each, names in members.items()]
    return sorted(found, key=lambda each: (len(each.limits), str(each.affinity))) or _without_nodes(
        needs, limits
    )


def _without_nodes(needs: Needs, limits: tuple[QueueLimit, ...]) -> list[NodeClass]:
    """An autoscaler may add a node of any class. The pod is best left free, and counted under every limit."""
    classes = [NodeClass(limits)]
    for chosen in (*limits, None):
        selector = (chosen.spec.node_selector or ()) if chosen else ()
        matched = {each: each in selector for limit in limits for each in limit.spec.node_selector or ()}
        under, affinity = _class_of(limits, matched)
        if any(is_satisfiable((*term.labels, *affinity)) for term in needs.node_terms or (NodeTerm(),)):
            classes.append(NodeClass(under, affinity))
    return classes


def _class_of(
    limits: Sequence[QueueLimit], matched: Mapping[Requirement, bool]
) -> tuple[tuple[QueueLimit, ...], Selector]:
    """The limits and the affinity of the nodes that meet exactly these requirements."""
    under = tuple(limit for limit in limits if all(map(matched.get, limit.spec.node_selector or ())))
    affinity = tuple(dict.fromkeys(each for limit in under for each in limit.spec.node_selector or ()))
    for limit in limits:
        if limit not in under and could_land_under(limit, None, affinity):
            affinity += (
                negation(next(each for each in limit.spec.node_selector or () if not matched[each])),
            )
    return under, affinity
