"""What the controller knows about the webhook, for reconcilers that depend on it."""

from collections.abc import Set
from dataclasses import dataclass

from moorage.cluster.policy_object import PolicyObject


@dataclass
class WebhookState:
    problem: str = ""
    """Why new pods are not being gated, once that has lasted a few seconds."""
    policies: Set[tuple[str, int]] = frozenset()
    """The UID and generation of each policy whose pods the API server is known to send to the webhook."""

    def gates_pods_of(self, policy: PolicyObject) -> bool:
        return not self.problem and (policy.uid, policy.generation) in self.policies

    def is_registering(self, policy: PolicyObject) -> bool:
        """People create pods once a policy has its status, so that waits until those would be gated."""
        return not self.problem and not self.gates_pods_of(policy)
