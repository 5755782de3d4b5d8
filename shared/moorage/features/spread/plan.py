"""One validated form for both kinds of spread policy."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from moorage.cluster.labels import check_selector
from moorage.cluster.pod import Toleration
from moorage.cluster.selector import Selector, matches
from moorage.cluster.state import Cluster
from moorage.features.spread.affinity import group_affinities
from moorage.features.spread.records import (
    NODE_GROUPS,
    NodeGroup,
    PropagationPolicy,
    SpreadPolicy,
)
from moorage.features.spread.webster import Division, Share

AnySpreadPolicy = SpreadPolicy | PropagationPolicy

MAX_FAULTS = 5
"""How many faults a condition's message names."""
ADMISSION_OVERFLOW_SECONDS = 360
"""A little longer than a node autoscaler normally takes to bring a node."""


@dataclass(frozen=True)
class Members:
    selectors: tuple[Selector, ...]
    names: frozenset[str] = frozenset()

    @classmethod
    def of(cls, *groups: NodeGroup) -> "Members":
        selectors = tuple(group.selector for group in groups if group.selector)
        return cls(selectors, frozenset(name for group in groups for name in group.nodes))

    def include(self, name: str, labels: Mapping[str, str]) -> bool:
        return name in self.names or any(matches(selector, labels) for selector in self.selectors)


class Reads(NamedTuple):
    """What decides a node's group."""

    keys: tuple[str, ...]
    """The label keys that the groups' selectors read."""
    names: frozenset[str]


@dataclass(frozen=True, eq=False)
class Plan:
    """Compared by identity: plans are compiled once per change, and serve as the cache's key."""

    policy: AnySpreadPolicy
    shares: tuple[Share, ...] = ()
    members: tuple[Members, ...] = ()
    error: str = ""
    affinities: Mapping[str, Selector] = field(default_factory=dict)
    """Each group as node affinity, if the policy works through the gate."""

    @property
    def at_admission(self) -> bool:
        return isinstance(self.policy, SpreadPolicy) and self.policy.enforce_at == "Admission"

    @property
    def pins_pods(self) -> bool:
        return self.at_admission and not self.audit

    @property
    def has_limit(self) -> bool:
        """A policy whose groups could not be read may have had a `max`."""
        groups = self.policy.groups if isinstance(self.policy, SpreadPolicy) else ()
        return not groups or any(group.max is not None for group in groups)

    @property
    def rounds_across_workloads(self) -> bool:
        return isinstance(self.policy, SpreadPolicy) and self.policy.rounding == "AcrossWorkloads"

    def overflow_after(self, at_scheduling: float) -> float:
        own = self.policy.overflow_after if isinstance(self.policy, SpreadPolicy) else None
        default = ADMISSION_OVERFLOW_SECONDS if self.at_admission else at_scheduling
        return default if own is None else own

    def tolerations(self, group: str | None) -> tuple[Toleration, ...]:
        """The tolerations that a pod gets when it is pinned to this group."""
        groups = self.policy.groups if isinstance(self.policy, SpreadPolicy) and self.at_admission else ()
        return next((each.tolerations for each in groups if each.name == group), ())

    @property
    def title(self) -> str:
        return f"{type(self.policy).__name__} {self.policy.name}"

    @property
    def audit(self) -> bool:
        return isinstance(self.policy, SpreadPolicy) and self.policy.mode == "Audit"

    @property
    def division(self) -> Division:
        return Division(self.shares)

    def group_of(self, name: str, labels: Mapping[str, str]) -> str | None:
        """A node in several groups belongs to the one listed first."""
        pairs = zip(self.shares, self.members, strict=True)
        return next((share.name for share, members in pairs if members.include(name, labels)), None)

    def reads(self) -> Reads:
        selectors = [selector for each in self.members for selector in each.selectors]
        keys = sorted({requirement.key for selector in selectors for requirement in selector})
        return Reads(tuple(keys), frozenset().union(*(each.names for each in self.members)))

    def wanted(self, replicas: int, limits: Mapping[str, int] | None = None) -> Mapping[str, int]:
        """Pods per group. `limits` has what some groups can take of this workload.

        What they cannot take goes to the others by weight, and last of all to those with weight 0.
        """
        unlimited = _divide(self.shares, replicas)
        if not limits or all(unlimited[name] <= limit for name, limit in limits.items()):
            return unlimited
        shares = tuple(share.limited_to(limits.get(share.name)) for share in self.shares)
        wanted = dict(_divide(shares, replicas))
        for share in shares:
            if not share.weight:
                with_rest = wanted[share.name] + sum(unlimited.values()) - sum(wanted.values())
                wanted[share.name] = with_rest if share.max is None else min(with_rest, share.max)
        return wanted


@lru_cache(maxsize=4096)
def _divide(shares: tuple[Share, ...], replicas: int) -> Mapping[str, int]:
    return Division(shares).divide(replicas)


@lru_cache(maxsize=4096)  # A change to one policy leaves the others' plans, and their cached answers.
def compile_spread(policy: SpreadPolicy) -> Plan:
    if error := "; ".join(islice(spread_faults(policy), MAX_FAULTS)):
        return Plan(policy, error=error)
    shares = _shares(policy)
    affinities = group_affinities(policy.groups) if policy.enforce_at == "Admission" else ()
    members = tuple(Members((group.node_selector,)) for group in policy.groups)
    return Plan(
        policy, shares, members, "", dict(zip((each.name for each in shares), affinities, strict=False))
    )


def compile_propagation(policy: PropagationPolicy, cluster: Cluster) -> Plan:
    """The names of one entry share one quota."""
    if error := "; ".join(islice(weight_faults(policy), MAX_FAULTS)):
        return Plan(policy, error=error)
    members = []
    for entry in policy.weights:
        groups = []
        for name in entry.node_groups:
            group = _node_group(name, policy.namespace, cluster)
            if group is None or group.error:
                return Plan(
                    policy,
                    error=f"NodeGroup {name} {f'is invalid: {group.error}' if group else 'does not exist'}",
                )
            groups.append(group)
        members.append(Members.of(*groups))
    return Plan(policy, _shares(policy), tuple(members))


def _node_group(name: str, namespace: str, cluster: Cluster) -> NodeGroup | None:
    # nodes-grouping looks only in `default`, so that comes first. Some installs make the kind cluster-scoped.
    found = (cluster.get(NODE_GROUPS, where, name) for where in ("default", namespace, ""))
    return next(filter(None, found), None)


def spread_faults(policy: SpreadPolicy) -> Iterator[str]:
    if policy.error:
        yield policy.error
        return
    yield from _share_faults(_shares(policy))
    yield from _repeated(group.name for group in policy.groups)
    try:
        if policy.enforce_at == "Admission":
            check_selector(policy.pod_selector or (), "podSelector")
            check_selector(policy.namespace_selector, "namespaceSelector")
            group_affinities(policy.groups)
    except ValueError as error:
        yield str(error)


def weight_faults(policy: PropagationPolicy) -> Iterator[str]:
    if policy.error or not policy.weights:
        yield policy.error or "placement.staticWeightList is empty"
        return
    if not all(entry.node_groups for entry in policy.weights):
        yield "an entry has no nodeGroupNames"
    yield from _repeated(name for entry in policy.weights for name in entry.node_groups)
    yield from _repeated(share.name for share in _shares(policy) if "+" in share.name)
    yield from _share_faults(_shares(policy))


def _shares(policy: AnySpreadPolicy) -> tuple[Share, ...]:
    if isinstance(policy, SpreadPolicy):
        return tuple(Share(group.name, group.weight, group.min, group.max) for group in policy.groups)
    return tuple(Share("+".join(entry.node_groups), entry.weight) for entry in policy.weights)


def _share_faults(shares: tuple[Share, ...]) -> Iterator[str]:
    for share in shares:
        if share.max is not None and share.min > share.max:
            yield f"group {share.name} has a min above its max"
    if not any(share.weight > 0 for share in shares):
        yield "no group has a positive weight"


def _repeated(names: Iterable[str]) -> Iterator[str]:
    return (f"group {name} is listed twice" for name, count in Counter(names).items() if count > 1)
