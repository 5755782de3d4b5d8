"""An estimate of the scheduler's checks that involve other pods: affinity, topology spread and host ports.

Terminating pods are left out unless they are added, since what they block is about to be free.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field

from msgspec.structs import replace

from moorage.cluster.caching import cached
from moorage.cluster.kinds import BOUND_PODS_IN_NAMESPACE, BOUND_PODS_WITH_ANTI_AFFINITY, NODES, PODS_ON_NODE
from moorage.cluster.namespaces import namespace_labels
from moorage.cluster.node import Node
from moorage.cluster.pod import NodeTerm, Pod, Toleration, suits
from moorage.cluster.pod_rules import HOSTNAME, NO_RULES, PodTerm, SpreadConstraint, lookup_keys
from moorage.cluster.rejection import Rejection
from moorage.cluster.selector import show_selector
from moorage.cluster.state import Cluster

ANTI_AFFINITY = "node is ruled out by required pod anti-affinity"
AFFINITY = "node does not match the pod's required pod affinity"
SKEW = "node does not match the pod's topology spread constraints"
PORT_IN_USE = "node has no free host port for the pod"


@dataclass
class DomainCounts:
    """The pods that one topology spread constraint counts, by value of its topology key."""

    constraint: SpreadConstraint
    domain_of: Mapping[str, str]
    """The domain of each node that the constraint takes into account, by node name."""
    domains: Set[str]
    counts_itself: bool
    counts: Counter[str] = field(default_factory=Counter)
    _lowest: int | None = None

    def add(self, node: str) -> None:
        if node in self.domain_of:
            self.counts[self.domain_of[node]] += 1
            self._lowest = None

    @property
    def has_enough_domains(self) -> bool:
        return len(self.domains) >= self.constraint.min_domains

    def obstacle(self, node: Node) -> Rejection | None:
        if self._lowest is None:
            is_everywhere = self.has_enough_domains and len(self.counts) == len(self.domains)
            self._lowest = min(self.counts.values(), default=0) if is_everywhere else 0
        key, most = self.constraint.term.topology_key, self.constraint.max_skew
        if (domain := node.labels.get(key)) is None:
            return Rejection(SKEW, f"it lacks the label {key}", 1, f"give it the label {key}")
        if (skew := self.counts[domain] + self.counts_itself - self._lowest) <= most:
            return None
        emptiest = "the emptiest has" if self.has_enough_domains else "minDomains makes the emptiest count as"
        detail = (
            f"{key}={domain} has {self.counts[domain]} pods, {emptiest} {self._lowest}, and maxSkew is {most}"
        )
        remedy = f"raise maxSkew for {key} to {skew}, or set `whenUnsatisfiable: ScheduleAnyway`"
        return Rejection(SKEW, detail, skew - most, remedy)


class Neighbours:
    """Where other pods let one pod go. `without` has the UIDs of pods to leave out."""

    def __init__(
        self, pod: Pod, cluster: Cluster, without: Set[str] = frozenset(), *, any_host: bool = False
    ) -> None:
        """With `any_host`, the rules about single nodes are left out, since a new node would meet them."""
        if any_host:
            pod = replace(pod, rules=pod.rules.across_hosts())
        self._ignored_key = HOSTNAME if any_host else None
        self._pod, self._cluster, self._without = pod, cluster, {pod.uid, *without}
        self._banned: dict[str, dict[str, list[str]]] = {}
        """The pods that anti-affinity keeps this one from, in either direction, by topology key and value."""
        self._wanted: set[tuple[str, str]] = set()
        """The topology labels of the nodes of pods that match every affinity term."""
        self._with_its_ports: dict[str, list[Pod]] = {}
        """The added pods that have one of its host ports, by node."""
        self.spread = [self._domain_counts(each) for each in pod.rules.spread]
        for other in self._relevant_pods().values():
            if other.uid not in self._without and other.node in cluster.nodes:
                self.add(other, cluster.nodes[other.node])

    @property
    def restricts(self) -> bool:
        """Whether any node could be ruled out."""
        return bool(self._banned) or self._pod.rules != NO_RULES

    def minds(self, other: Pod) -> bool:
        """Whether it can matter to this pod where the other one goes."""
        pod = self._pod
        return (
            any(self._selects(term, other) for term in pod.rules.terms)
            or any(self._selects(term, pod) for term in other.rules.anti_affinity)
            or self._shares_a_port(other)
        )

    def add(self, other: Pod, node: Node) -> None:
        """Count another pod as being on this node."""
        pod, rules = self._pod, self._pod.rules
        repelling = (
            *(term for term in rules.anti_affinity if self._selects(term, other)),
            *(term for term in other.rules.anti_affinity if self._selects(term, pod)),
        )
        for term in repelling:
            if term.topology_key in node.labels and term.topology_key != self._ignored_key:
                banned = self._banned.setdefault(term.topology_key, {})
                banned.setdefault(node.labels[term.topology_key], []).append(other.key)
        if rules.affinity and all(self._selects(term, other) for term in rules.affinity):
            keys = (term.topology_key for term in rules.affinity)
            self._wanted.update((key, node.labels[key]) for key in keys if key in node.labels)
        for each in () if other.deleting else self.spread:
            if self._selects(each.constraint.term, other):
                each.add(node.name)
        if self._shares_a_port(other):
            self._with_its_ports.setdefault(node.name, []).append(other)

    def obstacles(self, node: Node) -> Iterator[Rejection]:
        """Everything that rules the node out for the next pod."""
        yield from self._conflicts(node)
        yield from filter(None, (each.obstacle(node) for each in self.spread))

    def obstacle(self, node: Node) -> Rejection | None:
        return next(self.obstacles(node), None)

    def conflict(self, node: Node) -> Rejection | None:
        """Like `obstacle`, but without topology spread, whose answer changes as further pods are placed."""
        return next(self._conflicts(node), None)

    def _conflicts(self, node: Node) -> Iterator[Rejection]:
        for key, by_value in self._banned.items():
            if key in node.labels and (others := by_value.get(node.labels[key])):
                where = f"{others[0]}{' and others' * (len(set(others[:9])) > 1)} in {key}={node.labels[key]}"
                remedy = f"remove {where}, or make the anti-affinity between the pods a preferred one"
                yield Rejection(ANTI_AFFINITY, f"with {where}", len(others), remedy)
        if term := self._unmet_affinity(node):
            key, wanted = (
                term.topology_key,
                f"a pod with {show_selector(term.selector or ()) or 'any labels'}",
            )
            where = f"{key}={node.labels[key]}" if key in node.labels else f"{key}, a label that it lacks"
            remedy = f"run {wanted} in {where}, or make the pod's affinity a preferred one"
            yield Rejection(AFFINITY, f"needs {wanted} in {where}", key not in node.labels, remedy)
        if self._pod.rules.host_ports:
            bound = self._cluster.find(PODS_ON_NODE, node.name)
            running = (each for each in bound if each.active and each.uid not in self._without)
            users = (*self._with_its_ports.get(node.name, ()), *filter(self._shares_a_port, running))
            if names := ", ".join(sorted({each.key for each in users})):
                remedy = f"remove {names}, or give the pod another host port"
                yield Rejection(PORT_IN_USE, f"it is taken by {names}", remedy=remedy)

    def _unmet_affinity(self, node: Node) -> PodTerm | None:
        for term in self._pod.rules.affinity:
            value = node.labels.get(term.topology_key)
            # The first of some pods that attract each other may go anywhere.
            is_first = not self._wanted and value is not None and self._selects(term, self._pod)
            if not is_first and (term.topology_key, value) not in self._wanted:
                return term
        return None

    def _selects(self, term: PodTerm, pod: Pod) -> bool:
        labels = namespace_labels(self._cluster, pod.namespace) if term.namespace_selector else None
        return term.selects(pod.namespace, pod.labels, labels)

    def _shares_a_port(self, other: Pod) -> bool:
        own = self._pod.rules.host_ports
        return any(port.collides_with(theirs) for port in own for theirs in other.rules.host_ports)

    def _relevant_pods(self) -> dict[str, Pod]:
        """The bound pods that this pod's terms may select, or whose terms may select it, by key."""
        pod, found = self._pod, dict[str, Pod]()
        repellers = self._cluster.grouped(BOUND_PODS_WITH_ANTI_AFFINITY)
        for key in lookup_keys(pod.namespace, pod.labels) if repellers else ():
            found.update(repellers.get(key, {}))
        terms = pod.rules.terms
        for namespace, pods in self._cluster.grouped(BOUND_PODS_IN_NAMESPACE).items() if terms else ():
            if any(term.namespace_selector is not None or term.covers(namespace) for term in terms):
                found.update(pods)
        return found

    def _domain_counts(self, constraint: SpreadConstraint) -> DomainCounts:
        pod, key = self._pod, constraint.term.topology_key
        keys = frozenset(each.term.topology_key for each in pod.rules.spread)
        terms = pod.node_terms if constraint.honors_affinity else None
        tolerations = pod.tolerations if constraint.honors_taints else None
        domains = _domains(self._cluster, key, keys, terms, tolerations)
        return DomainCounts(constraint, *domains, constraint.term.selects(pod.namespace, pod.labels))


@cached(NODES)
def _domains(
    cluster: Cluster,
    key: str,
    required_labels: frozenset[str],
    terms: tuple[NodeTerm, ...] | None,
    tolerations: tuple[Toleration, ...] | None,
) -> tuple[Mapping[str, str], Set[str]]:
    """Each eligible node's domain, and the set of domains. If `tolerations` is None, taints are ignored."""

    def is_eligible(node: Node) -> bool:
        is_tolerated = tolerations is None or all(
            any(each.tolerates(taint) for each in tolerations) for taint in node.taints
        )
        return is_tolerated and required_labels <= node.labels.keys() and suits(terms, node.name, node.labels)

    domain_of = {node.name: node.labels[key] for node in filter(is_eligible, cluster.nodes.values())}
    return domain_of, set(domain_of.values())
