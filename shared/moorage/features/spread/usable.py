"""Finds the groups that a pod can ever use, and how many of its replicas each can hold."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from itertools import islice

from moorage.cluster.caching import cached
from moorage.cluster.kinds import NODES
from moorage.cluster.node import Node
from moorage.cluster.node_lookup import nodes_matching
from moorage.cluster.pod import NodeTerm, Pod
from moorage.cluster.pod_rules import HOSTNAME
from moorage.cluster.rejection import Rejection
from moorage.cluster.selector import Requirement, is_satisfiable, tells_nodes_apart
from moorage.cluster.state import Cluster
from moorage.cluster.volume_reach import nodes_for_new_volumes
from moorage.features.spread.lookup import PLAN_KINDS
from moorage.features.spread.plan import Members, Plan
from moorage.framework.room import NOT_SELECTED, OUT_OF_VOLUMES_REACH, Needs

NO_TOPOLOGY_LABEL = "node lacks a label that the pod's topology spread constraints need"
NO_STORAGE = Rejection("node has no storage for one of the pod's claims")
FEW_NODES = 100
"""If a volume is within reach of no more nodes than this, only those are looked at."""

NodesOf = Callable[[str | None], Iterable[str]]
"""The names of a group's nodes, and for None those of the nodes in no group."""


@dataclass(frozen=True)
class Usability:
    unusable: Mapping[str, Rejection]
    """Why the pod can never use a group, by group. It is empty if the pod can use no group at all."""
    most: Mapping[str, int]
    """How many replicas each group can hold if they keep apart, as under anti-affinity by hostname."""
    needs_other_nodes: bool = False
    """Whether the pod can use no group, but can use a node outside them."""


def usability(plan: Plan, pod: Pod, cluster: Cluster, nodes_of: NodesOf) -> Usability:
    """Judge the groups by their nodes' labels, lasting taints and sizes, and not by what runs there."""
    required = frozenset(each.term.topology_key for each in pod.rules.spread)
    needs = Needs.of(pod, cluster)
    exclusive = exclusive_keys(pod)
    if plan.at_admission:  # A group that has too few nodes for such replicas is only full, and can grow.
        exclusive = tuple(key for key in exclusive if key not in (None, HOSTNAME))
        # An autoscaler can add larger nodes, but seldom gives devices to a group that has none.
        needs = replace(needs, requests=tuple((name, 1) for name, n in needs.requests if n and "/" in name))
    else:  # A scheduler that asks about a pod with a resource that no node lists ignores that resource.
        listed = _listed_resources(cluster)
        needs = replace(needs, requests=tuple(each for each in needs.requests if each[0] in listed))
    check = _Check(plan, needs, required, exclusive, tuple(nodes_for_new_volumes(pod, cluster)))
    return _run(cluster, check, nodes_of=nodes_of)


def exclusive_keys(pod: Pod) -> tuple[str | None, ...]:
    """The topology keys under which each replica needs a value of its own. None stands for the node."""
    terms = (term for term in pod.rules.anti_affinity if term.selects(pod.namespace, pod.labels))
    return (*(term.topology_key for term in terms), *((None,) if pod.rules.host_ports else ()))


@dataclass(frozen=True)
class _Check:
    plan: Plan
    needs: Needs
    required_labels: frozenset[str]
    exclusive_keys: tuple[str | None, ...]
    with_storage: tuple[frozenset[str], ...]

    def run(self, cluster: Cluster, nodes_of: NodesOf) -> Usability:
        near = _near_volumes(self.needs, cluster)

        def settled(group: str | None) -> Iterator[Node]:
            """A node that has yet to report its devices says nothing about its group."""
            nodes = map(cluster.nodes.__getitem__, nodes_of(group))
            return (node for node in nodes if not self.needs.may_yet_report(node))

        def candidates(group: str | None) -> Iterable[Node]:
            if near is None:
                return settled(group)
            return (node for node in near if self.plan.group_of(node.name, node.labels) == group)

        unusable, most = {}, {}
        for share, members in zip(self.plan.shares, self.plan.members, strict=True):
            found = (node for node in candidates(share.name) if self.obstacle(node) is None)
            if usable := list(found if self.exclusive_keys else islice(found, 1)):
                if (limit := self.domains(usable)) is not None:
                    most[share.name] = limit
            elif any(settled(share.name)):
                unusable[share.name] = _commonest(map(self.obstacle, candidates(share.name)))
            elif why := self.contradiction(members):
                unusable[share.name] = why
        if any(each.name not in unusable and any(settled(each.name)) for each in self.plan.shares):
            return Usability(unusable, most)
        return self._with_no_usable_node(unusable, candidates(None))

    def _with_no_usable_node(self, unusable: Mapping[str, Rejection], outside: Iterable[Node]) -> Usability:
        """The pod waits for a group that has no nodes yet, unless it selects nodes outside the groups."""
        has_hope = len(unusable) < len(self.plan.shares)
        asks_for_others = bool(unusable) and set(unusable.values()) <= {NOT_SELECTED, OUT_OF_VOLUMES_REACH}
        if (asks_for_others or not has_hope) and any(self.obstacle(node) is None for node in outside):
            return Usability({}, {}, needs_other_nodes=True)
        if has_hope:
            return Usability(unusable, {})
        # A pinned pod waits for a node that an autoscaler may add, unless none could ever suit it.
        pairs = zip(self.plan.shares, self.plan.members, strict=True) if self.plan.at_admission else ()
        hopeless = {share.name: why for share, members in pairs if (why := self.contradiction(members))}
        if len(hopeless) == len(self.plan.shares):
            return Usability({}, {}, needs_other_nodes=True)
        return Usability(hopeless, {})

    def obstacle(self, node: Node) -> Rejection | None:
        if not all(node.name in nodes for nodes in self.with_storage):
            return NO_STORAGE
        missing = self.required_labels - node.labels.keys()
        group = self.plan.group_of(node.name, node.labels) if self.plan.at_admission and node.taints else None
        return self.needs.tolerating(self.plan.tolerations(group)).lasting_obstacle(node) or (
            Rejection(NO_TOPOLOGY_LABEL, min(missing)) if missing else None
        )

    def domains(self, nodes: list[Node]) -> int | None:
        """Anti-affinity does not limit a node that lacks its topology key."""
        limits = (
            len({node.name if key is None else node.labels[key] for node in nodes})
            for key in self.exclusive_keys
            if key is None or all(key in node.labels for node in nodes)
        )
        return min(limits, default=None)

    def contradiction(self, members: Members) -> Rejection | None:
        """Why the pod rules out every node that could join a group that has none yet."""

        def rules_out(terms: tuple[NodeTerm, ...] | None) -> bool:
            return terms is not None and not any(
                is_satisfiable((*term.labels, *selector))
                for term in terms
                if not term.fields and not any(map(_names_a_node, term.labels))
                for selector in members.selectors
            )

        if members.names:
            return None
        if rules_out(self.needs.node_terms):
            return NOT_SELECTED
        return OUT_OF_VOLUMES_REACH if any(map(rules_out, self.needs.volume_terms)) else None


@cached(NODES, *PLAN_KINDS)
def _run(cluster: Cluster, check: _Check, *, nodes_of: NodesOf) -> Usability:
    return check.run(cluster, nodes_of)


@cached(NODES)
def _listed_resources(cluster: Cluster) -> Set[str]:
    return set[str]().union(*(node.allocatable for node in cluster.nodes.values()))


def _names_a_node(requirement: Requirement) -> bool:
    """No node that an autoscaler adds will have that name."""
    return requirement.operator == "In" and (requirement.key == HOSTNAME or tells_nodes_apart(requirement))


def _commonest(obstacles: Iterable[Rejection | None]) -> Rejection:
    """There are none if the group has no node near the pod's volumes."""
    counts = Counter(filter(None, obstacles))
    return counts.most_common(1)[0][0] if counts else OUT_OF_VOLUMES_REACH


def _near_volumes(needs: Needs, cluster: Cluster) -> list[Node] | None:
    """A few nodes that include all where the pod's volumes work, if there is such a list.

    Each pod with a local volume has needs of its own, and must not cost a pass over all nodes.
    """
    for terms in needs.volume_terms:
        if len(terms) == 1 and any(each.operator == "In" for each in terms[0].labels):
            names = nodes_matching(cluster, terms[0].labels)
            if len(names) <= FEW_NODES:
                return [cluster.nodes[name] for name in sorted(names)]
    return None
