"""The engine: the policies, their settings and their cache."""

from collections.abc import Sequence

from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.framework.attempt import SchedulingAttempt
from moorage.framework.config import Config
from moorage.framework.questions import Questions
from moorage.framework.quota import AnyPolicy, QuotaPolicy


class Engine:
    def __init__(self, config: Config, policies: Sequence[AnyPolicy] | None = None) -> None:
        self.config = config
        self.policies = config.policies() if policies is None else policies
        self._questions = Questions(Cluster())

    def attempt(self, pod: Pod, cluster: Cluster) -> SchedulingAttempt:
        """What the enforced policies make of a pod. Valid until the cluster next changes."""
        return self._attempt(pod, cluster, [policy for policy in self.policies if not policy.audit])

    def refresh(self, attempt: SchedulingAttempt, cluster: Cluster) -> SchedulingAttempt:
        """Reuse the attempt if the cluster has not changed, so that a call computes the demands once."""
        is_current = attempt.cluster is cluster and attempt.changes == cluster.changes
        return attempt if is_current else self.attempt(attempt.pod, cluster)

    def gate_attempt(self, pod: Pod, cluster: Cluster) -> SchedulingAttempt:
        """What the policies that work through the gate make of a gated pod."""
        gating = [each for each in self.policies if isinstance(each, QuotaPolicy) and each.handles_gates]
        return self._attempt(pod, cluster, [each for each in gating if not each.audit])

    def audits(self, pod: Pod, cluster: Cluster) -> dict[str, SchedulingAttempt]:
        """An attempt for each audited policy that concerns the pod, by name."""
        return self.apart(pod, cluster, audit=True)

    def apart(self, pod: Pod, cluster: Cluster, *, audit: bool = False) -> dict[str, SchedulingAttempt]:
        """An attempt for each policy on its own."""
        policies = () if self.config.exempts(pod) else self.policies
        return {
            each.name: self._attempt(pod, cluster, [each])
            for each in policies
            if each.audit == audit and each.demand(pod, cluster) is not None
        }

    def prepare(self, cluster: Cluster, most: int) -> bool:
        """Look again at so many changed nodes, so that no call has to. False if fewer are left."""
        return self._about(cluster).prepare(most)

    def prepare_nodes(self, cluster: Cluster, most: int) -> bool:
        """Let the policies read so many new or changed nodes, so that a first call need not read them all."""
        return self._about(cluster).prepare_nodes(self.policies, most)

    def _attempt(self, pod: Pod, cluster: Cluster, policies: Sequence[AnyPolicy]) -> SchedulingAttempt:
        return SchedulingAttempt(pod, () if self.config.exempts(pod) else policies, self._about(cluster))

    def _about(self, cluster: Cluster) -> Questions:
        last = self._questions
        if last.cluster is not cluster or last.cache.is_worn:
            self._questions = Questions(cluster, last)
        return self._questions
