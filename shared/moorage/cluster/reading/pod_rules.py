"""The parts of a pod's spec that keep it near to other pods, or away from them."""

from collections.abc import Iterator, Mapping

from msgspec import field

from moorage.cluster.pod_rules import HostPort, PodTerm, SpreadConstraint
from moorage.cluster.reading.meta import LabelSelector, Part
from moorage.cluster.selector import Operator, Requirement, Selector


class Selecting(Part, frozen=True):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    match_label_keys: list[str] | None = None
    mismatch_label_keys: list[str] | None = None

    def selector(self, labels: Mapping[str, str]) -> Selector | None:
        """`labels` are the pod's own. Newer API servers have merged those keys into the selector already."""

        def like_own(keys: list[str] | None, operator: Operator) -> Iterator[Requirement]:
            return (Requirement(key, operator, (labels[key],)) for key in keys or () if key in labels)

        if self.label_selector is None:
            return None
        merged = (*like_own(self.match_label_keys, "In"), *like_own(self.mismatch_label_keys, "NotIn"))
        return tuple(dict.fromkeys((*self.label_selector.reduce(), *merged)))


class AffinityTerm(Selecting, frozen=True):
    namespaces: tuple[str, ...] | None = None
    namespace_selector: LabelSelector | None = None


class PodAffinity(Part, frozen=True):
    required_during_scheduling_ignored_during_execution: list[AffinityTerm] | None = None

    def reduce(self, namespace: str, labels: Mapping[str, str]) -> tuple[PodTerm, ...]:
        return tuple(
            PodTerm(
                each.topology_key,
                each.selector(labels),
                each.namespaces or (() if each.namespace_selector else (namespace,)),
                each.namespace_selector.reduce() if each.namespace_selector else None,
            )
            for each in self.required_during_scheduling_ignored_during_execution or ()
        )


class TopologySpread(Selecting, frozen=True):
    max_skew: int = 1
    when_unsatisfiable: str = "DoNotSchedule"
    min_domains: int | None = None
    node_affinity_policy: str | None = None
    node_taints_policy: str | None = None

    def reduce(self, namespace: str, labels: Mapping[str, str]) -> SpreadConstraint:
        return SpreadConstraint(
            # kube-scheduler counts no pod for a constraint whose selector is empty.
            PodTerm(self.topology_key, self.selector(labels) or None, (namespace,)),
            self.max_skew,
            self.min_domains or 1,
            honors_affinity=self.node_affinity_policy != "Ignore",
            honors_taints=self.node_taints_policy == "Honor",
        )


class Port(Part, frozen=True):
    container_port: int | None = None
    host_port: int | None = None
    host_ip: str | None = field(default=None, name="hostIP")
    protocol: str | None = None

    def reduce(self, host_network: bool) -> HostPort | None:
        number = self.host_port or (self.container_port if host_network else None)
        address = "" if self.host_ip == "0.0.0.0" else self.host_ip
        return HostPort(number, self.protocol or "TCP", address or "") if number else None
