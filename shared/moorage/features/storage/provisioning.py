"""Keeps the holds of pods whose volumes a scheduler is still waiting for.

That wait can outlast a hold's life, and the failure that seems to end a hold can be an earlier
attempt's. The claims' selected node covers the pod meanwhile, but only until they are bound, and
the scheduler takes up to a second more to bind the pod.
"""

from moorage.cluster.grant import Grant
from moorage.cluster.state import Cluster
from moorage.features.storage.demand import claims_of
from moorage.framework.holds import HOLDS, Hold

BINDING_SECONDS = 5


class Provisioning:
    def __init__(self) -> None:
        self._bound_at: dict[tuple[str, int], float] = {}
        """When a pod's claims were first seen to be all bound, by pod UID and attempt."""

    def keeps(self, grant: Grant, cluster: Cluster, now: float) -> bool:
        """Ask it about a grant that would otherwise be released."""
        if not isinstance(grant, Hold) or cluster.is_settled(grant.pod):
            return False
        selected = [
            claim
            for claim in claims_of(grant.pod, cluster)
            if claim.selected_node and (claim.selected_node in grant.nodes or not grant.nodes)
        ]
        if not selected:
            return False
        if any(claim.phase == "Pending" for claim in selected):
            return True
        key = (grant.pod.uid, grant.stamp)
        if key not in self._bound_at:
            holds = cluster.all(HOLDS)
            self._bound_at = {each: at for each, at in self._bound_at.items() if each[0] in holds} | {
                key: now
            }
        return now - self._bound_at[key] < BINDING_SECONDS
