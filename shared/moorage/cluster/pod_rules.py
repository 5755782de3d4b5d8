"""A pod's hard rules about other pods: affinity, anti-affinity, topology spread and host ports."""

from collections.abc import Mapping

from moorage.cluster.record import Record
from moorage.cluster.selector import Selector, matches

HOSTNAME = "kubernetes.io/hostname"


class PodTerm(Record, frozen=True):
    """One term of required pod affinity or anti-affinity."""

    topology_key: str
    selector: Selector | None = None
    """None selects no pod."""
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector | None = None

    def covers(self, namespace: str, labels: Mapping[str, str] | None = None) -> bool:
        """Without the namespace's `labels`, the selector is matched against its name label alone."""
        return namespace in self.namespaces or (
            self.namespace_selector is not None
            and matches(self.namespace_selector, labels or {"kubernetes.io/metadata.name": namespace})
        )

    def index_keys(self) -> list[tuple[str, str, str]]:
        """Where to file the term, so that `lookup_keys` of each pod that it selects finds it."""
        namespaces = self.namespaces if self.namespace_selector is None else ("",)
        first = next((each for each in self.selector or () if each.operator == "In"), None)
        labels = [(first.key, value) for value in first.values] if first else [("", "")]
        return [(namespace, *label) for namespace in namespaces for label in labels]

    def selects(
        self, namespace: str, labels: Mapping[str, str], namespace_labels: Mapping[str, str] | None = None
    ) -> bool:
        is_covered = self.covers(namespace, namespace_labels)
        return self.selector is not None and is_covered and matches(self.selector, labels)


def lookup_keys(namespace: str, labels: Mapping[str, str]) -> list[tuple[str, str, str]]:
    """The index keys of the terms that could select such a pod. See `PodTerm.index_keys`."""
    return [(where, *label) for where in (namespace, "") for label in (("", ""), *labels.items())]


class SpreadConstraint(Record, frozen=True):
    """A topology spread constraint with `whenUnsatisfiable: DoNotSchedule`."""

    term: PodTerm
    max_skew: int = 1
    min_domains: int = 1
    honors_affinity: bool = True
    honors_taints: bool = False


class HostPort(Record, frozen=True):
    port: int
    protocol: str = "TCP"
    address: str = ""
    """The host IP, or "" for all of the node's addresses."""

    def collides_with(self, other: "HostPort") -> bool:
        is_same_port = (self.port, self.protocol) == (other.port, other.protocol)
        return is_same_port and (self.address == other.address or not self.address or not other.address)


class PodRules(Record, frozen=True):
    affinity: tuple[PodTerm, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    spread: tuple[SpreadConstraint, ...] = ()
    host_ports: tuple[HostPort, ...] = ()

    @property
    def terms(self) -> tuple[PodTerm, ...]:
        return (*self.affinity, *self.anti_affinity, *(each.term for each in self.spread))

    def across_hosts(self) -> "PodRules":
        """Leave out the rules that an empty node always meets."""
        return PodRules(
            self.affinity,
            tuple(term for term in self.anti_affinity if term.topology_key != HOSTNAME),
            tuple(each for each in self.spread if each.term.topology_key != HOSTNAME),
        )


NO_RULES = PodRules()
