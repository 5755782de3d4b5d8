"""The policy objects of all features in one form, for listing, checking and linking them."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from moorage.cluster.caching import cached
from moorage.cluster.kind import Kind
from moorage.cluster.kinds import PODS_OF_OWNER
from moorage.cluster.pod import Pod
from moorage.cluster.policy_object import PodPolicy, PolicyObject
from moorage.cluster.record import object_key
from moorage.cluster.state import Cluster
from moorage.framework.config import Config
from moorage.framework.replay import Replay


def address_of(record: PolicyObject, kind: str = "") -> str:
    """Such as `SpreadPolicy/default/web`. The kind is by default the name of the record's class."""
    return f"{kind or type(record).__name__}/{object_key(record.namespace, record.name)}"


@dataclass(frozen=True, eq=False)
class PolicyInfo:
    record: PolicyObject
    error: str = ""
    """Why it cannot be applied. That can be more than the record's own error."""
    mode: str = "Enforce"
    enforce_at: str = "Scheduling"
    """Empty for an object that selects no pods."""
    needs_volcano: bool = False
    rejects: bool = True
    """Whether it does more than score, so that its pods wait during an outage."""
    replay: Callable[[Cluster, Config], Replay[Any]] | None = None
    node_groups: Callable[[Cluster], Mapping[str, str | None]] | None = None
    """Gives each node's group, if the policy divides nodes into groups."""
    kind: str = ""
    """Set if that is not the name of the record's class."""

    @property
    def address(self) -> str:
        return address_of(self.record, self.kind)

    @property
    def title(self) -> str:
        return self.address.replace("/", " ", 1)

    @property
    def state(self) -> tuple[str, str]:
        """The reason and message of its Ready condition. Until there is one, it is only `Valid`."""
        ready = self.record.ready if isinstance(self.record, PodPolicy) else None
        if self.error:
            return "Invalid", self.error
        is_current = ready and ready.generation == self.record.generation and ready.reason != "Invalid"
        return (ready.reason, ready.message) if ready and is_current else ("Valid", "")

    @property
    def is_amiss(self) -> bool:
        return self.state[0] not in ("Valid", "Enforcing", "Auditing")


@dataclass(frozen=True)
class PolicySource:
    """A feature's policy objects."""

    kinds: Sequence[Kind[Any]]
    all: Callable[[Cluster], Iterable[PolicyInfo]]
    selecting: Callable[[Pod, Cluster], Iterable[PolicyObject]] = lambda *_: ()
    """The objects that apply to a pod, audited ones too."""
    audits: tuple[str, ...] = ()
    """The names of the engine's policies that audit for these objects."""
    faults: Callable[[Any], Iterable[str]] = lambda record: filter(None, [record.error])
    """All that is wrong with a record, whatever else the cluster has."""


class Catalog:
    def __init__(self, sources: Sequence[PolicySource] = ()) -> None:
        self.sources = sources
        self.kinds = [kind for source in sources for kind in source.kinds]

        def by_address(cluster: Cluster) -> Mapping[str, PolicyInfo]:
            return {each.address: each for source in sources for each in source.all(cluster)}

        self.all = cached(*self.kinds)(by_address)

    def selecting(self, pod: Pod, cluster: Cluster, config: Config) -> list[PolicyInfo]:
        sources, known = () if config.exempts(pod) else self.sources, self.all(cluster)
        return [known[address_of(each)] for source in sources for each in source.selecting(pod, cluster)]

    def auditing(self, policy: str, pod: Pod, cluster: Cluster) -> list[str]:
        """The titles of the objects for which one of the engine's policies audits this pod."""
        records = (
            each for one in self.sources if policy in one.audits for each in one.selecting(pod, cluster)
        )
        found = (self.all(cluster)[address_of(each)] for each in records)
        return [each.title for each in found if each.mode == "Audit"]

    def selections(self, cluster: Cluster, config: Config) -> Iterator[tuple[list[PolicyInfo], list[Pod]]]:
        """All active pods in sets that are alike, with their policies. The cluster may change meanwhile."""
        for key in list(cluster.grouped(PODS_OF_OWNER)) if self.all(cluster) else ():
            alike: dict[Hashable, list[Pod]] = {}
            for pod in cluster.find(PODS_OF_OWNER, key):
                if pod.active:
                    name = "" if pod.owner else pod.name
                    alike.setdefault((name, pod.job, pod.scheduler, *pod.labels.items()), []).append(pod)
            for pods in alike.values():
                yield self.selecting(pods[0], cluster, config), pods
