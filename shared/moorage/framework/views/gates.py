"""Says why a pod has a scheduling gate, and what became of one that was pinned."""

from moorage.cluster.node_lookup import nodes_matching
from moorage.cluster.pod import GATE, Pod
from moorage.cluster.state import Cluster
from moorage.framework.engine import Engine
from moorage.framework.gates.pods import waits_for_kueue
from moorage.framework.holds import Obstacle
from moorage.framework.pinned import added_affinity, pinned_group, unpinned
from moorage.framework.pipeline import decide_at_gate
from moorage.framework.quota import GROUP_ANNOTATION
from moorage.framework.room import Needs
from moorage.framework.views.explanation import Explanation

_IF_IT_STAYS = "If it stays, look at its Events and at `moorage state lag`, or run `moorage release`."
_REMEDIES = {
    Obstacle.FULL: "Raise a group's max, or let one of the workload's pods end.",
    Obstacle.INVALID: "Correct what the reason names.",
    Obstacle.UNSEEN: "Create what Moorage has not seen. If it exists, look at `moorage state lag`.",
}


def explain_gates(pod: Pod, engine: Engine, cluster: Cluster, now: float) -> Explanation:
    found = Explanation(subject=pod.key, verdict="gated", summary="", nodes=len(cluster.nodes))
    others = ", ".join(gate for gate in pod.gates if gate != GATE)
    if not pod.gated or waits_for_kueue(pod):
        later = " Moorage chooses its group after that." if pod.gated else ""
        found.summary = f"The pod waits for a scheduling gate that is not Moorage's: {others}.{later}"
        found.remedies = ["Ask whichever controller owns that gate."]
        return found
    attempt = engine.gate_attempt(pod, cluster)
    result, found.policies = decide_at_gate(attempt, 0, now), sorted(attempt.policy_names)
    if result.obstacle:
        found.summary = f"Moorage keeps the pod gated: {next(iter(result.rejected))[1]}."
        found.remedies = [_REMEDIES[result.obstacle]]
    else:
        group = result.pinning.annotations.get(GROUP_ANNOTATION) if result.pinning else ""
        what = f"pin it to the group {group}" if group else "lift it"
        found.summary, found.remedies = (
            f"The pod has Moorage's gate. The controller is about to {what}.",
            [_IF_IT_STAYS],
        )
    found.notes = [f"It has other gates too: {others}."] if others else []
    return found


def explain_pin(found: Explanation, pod: Pod, cluster: Cluster) -> None:
    """Reword the explanation of a pinned pod for which no node passes the scheduler's own checks."""
    if (group := pinned_group(pod)) and not _suits_no_node_anyway(pod, cluster):
        found.verdict = "blocked"
        found.summary = f"Moorage pinned the pod to the group {group}, and no node of that group can take it."
        found.remedies = [
            f"Add a node to {group}. A node autoscaler sees the pod's affinity, and may be adding one.",
            "With `whenFull: Overflow`, the pod is replaced by one in another group after `overflowAfter`.",
            *found.remedies,
        ]


def _suits_no_node_anyway(pod: Pod, cluster: Cluster) -> bool:
    """Whether neither another group nor one more node of its own group's would help."""
    needs = Needs.of(unpinned(pod), cluster)
    has_nodes = bool(nodes_matching(cluster, added_affinity(pod)))
    return has_nodes and all(map(needs.lasting_obstacle, cluster.nodes.values()))
