"""Which pods a policy wants gated. The webhook's registration and the deadline both go by this."""

from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Unseen
from moorage.cluster.selector import Selector
from moorage.cluster.state import Cluster
from moorage.kube.resource import Resource

REVISION_LABELS = {"Deployment": "pod-template-hash", "Rollout": "rollouts-pod-template-hash"}
"""These kinds own their pods through a ReplicaSet, so a pod shows them only by a label."""


class GateScope(NamedTuple):
    """The pods that one policy selects."""

    policy: tuple[str, int]
    """The policy's UID and generation."""
    namespace: str
    """Empty for a cluster-scoped policy."""
    namespace_selector: Selector
    pod_selector: Selector
    excluded_owner_kinds: tuple[str, ...]
    has_limit: bool
    """Whether such a pod has to wait during an outage. One that is only under weights need not."""


@dataclass(frozen=True)
class Gating:
    """A feature's part in gating. Both functions may read only these resources and the namespaces."""

    resources: Sequence[Resource]
    scopes: Callable[[Cluster], Iterable[GateScope]]
    scope_of: Callable[[Pod, Cluster], GateScope | Unseen | None]
    """Gives the scope of the one policy that governs the pod, if that policy uses the gate."""


def owner_kinds(pod: Pod) -> Set[str]:
    """The kind of the pod's controller, and of the Deployment or Rollout above it. A bare pod has `Pod`."""
    above = {kind for kind, label in REVISION_LABELS.items() if label in pod.labels}
    return {pod.owner.kind if pod.owner else "Pod", *above}
