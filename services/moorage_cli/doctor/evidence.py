"""All that the checks go by. Asking for a part that could not be read skips the check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from moorage.cluster.kind import Kind
from moorage.cluster.kinds import PODS
from moorage.cluster.state import Cluster
from moorage.features.registry import BuiltInConfig
from moorage.framework.config import Config
from moorage.framework.views.findings import NoEvidenceError
from moorage_cli.doctor.gateway import GatewayStatus
from moorage_cli.doctor.scheduler_file import Extender, SchedulerFile
from moorage_cli.installer.volcano_version import Version

NAME_LABEL = "app.kubernetes.io/name"
COMPONENT_LABEL = "app.kubernetes.io/component"


@dataclass(frozen=True)
class AccessReview:
    """What the API server says that one service may not do."""

    service: str
    account: str
    """The user name of the service's account. Empty if it has no pod, and our credentials were judged."""
    denied: Sequence[str] = ()


@dataclass
class Listing:
    """What the API server showed."""

    cluster: Cluster = field(default_factory=Cluster)
    absent: set[Kind[Any]] = field(default_factory=set)
    """Kinds whose CRD is not installed."""
    unread: dict[Kind[Any], str] = field(default_factory=dict)
    """The kinds that could not be listed, each with the cause."""
    access: Sequence[AccessReview] | str = ()
    """What each service may do, or why that is unknown."""
    gate_entries: Sequence[str] | str = ()
    """The names of the webhook entries that gate pods, or why they are unknown."""
    volcano: Mapping[str, str] | str = field(default_factory=dict)
    """Each scheduler configuration, by the name of its ConfigMap; or why they are unknown."""
    volcano_versions: Mapping[str, Version] = field(default_factory=dict)
    """Volcano's version for each of those ConfigMaps, where the scheduler's image tag shows it."""


@dataclass(frozen=True)
class Evidence:
    url: str
    gateway_or_cause: GatewayStatus | str
    listing_or_cause: Listing | str
    has_kubeconfig: bool = True
    scheduler_file: SchedulerFile | None = None
    config: Config = field(default_factory=BuiltInConfig)
    now: float = 0
    """When the gateway was read. The cluster was read after that."""

    @property
    def gateway(self) -> GatewayStatus:
        if isinstance(self.gateway_or_cause, str):
            raise NoEvidenceError("The gateway could not be read.", "See the check `gateway`.")
        return self.gateway_or_cause

    @property
    def extender(self) -> Extender | None:
        """Moorage's entry in kube-scheduler's configuration, if that was given and has one."""
        return self.scheduler_file.moorage(self.url.split(", ")) if self.scheduler_file else None

    @property
    def listing(self) -> Listing:
        if isinstance(self.listing_or_cause, str):
            raise NoEvidenceError("The cluster could not be read.", "See the check `cluster`.")
        return self.listing_or_cause

    def cluster(self, *needed: Kind[Any]) -> Cluster:
        if unread := [kind.name for kind in needed if kind in self.listing.unread]:
            raise NoEvidenceError(f"Could not list {', '.join(unread)}.", "See the check `cluster`.")
        return self.listing.cluster

    @property
    def known_cluster(self) -> Cluster:
        """The part of the cluster that could be read, for checks that can do without the rest."""
        return Cluster() if isinstance(self.listing_or_cause, str) else self.listing_or_cause.cluster

    def count_pods(self, component: str, *, ready: bool = False) -> int:
        """Count the pods of one of the chart's components."""
        wanted = {NAME_LABEL: "moorage", COMPONENT_LABEL: component}.items()
        pods = (pod for pod in self.known_cluster.all(PODS).values() if pod.ready or not ready)
        return sum(pod.active and wanted <= pod.labels.items() for pod in pods)

    @property
    def has_no_extender(self) -> bool:
        """Whether the chart is installed for gates alone."""
        return bool(self.count_pods("controller") and self.count_pods("webhook")) and not self.count_pods(
            "gateway"
        )
