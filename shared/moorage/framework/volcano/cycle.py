"""What Volcano's requests reveal about the holds of its own tasks.

No verb says that a gang was discarded, and before v1.13 none says where a task went. But each
node comes with the tasks that are on it, tentative ones included, and jobs are placed in turn.
"""

from collections.abc import Iterable, Mapping, Sequence

from moorage.cluster.jobs import POD_GROUPS, PODS_OF_JOB
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.framework.engine import Engine
from moorage.framework.holds import HOLDS, Hold, Stage, open_holds
from moorage.framework.pipeline import new_hold
from moorage.framework.result import FilterResult
from moorage.protocol import NodeSnapshot

Changes = dict[str, Hold | None]
"""New holds by pod UID. None ends the hold."""


def live_holds(cluster: Cluster, busy_job: str) -> list[Hold]:
    """Open holds, less those of gangs that Volcano must have discarded before it turned to this job."""
    holds = open_holds(cluster)
    void = _discarded(holds, cluster, busy_job)
    return [hold for hold in holds if hold.pod.uid not in void]


def reconcile(
    engine: Engine, cluster: Cluster, task: Pod, snapshots: Sequence[NodeSnapshot], stamp: int, now: float
) -> Changes:
    """Bring the holds of the scheduler's other tasks in line with what it shows while it places this one."""
    holds = open_holds(cluster)
    peers = {hold.pod.uid: hold for hold in holds if is_peer(hold, task) and hold.stamp < stamp}
    peers.pop(task.uid, None)
    changes: Changes = dict.fromkeys(_discarded(peers.values(), cluster, task.job))
    seen_nodes = {snapshot.node for snapshot in snapshots}
    for uid, hold in peers.items():
        # Undone, unless the node shows it below. A sibling may keep a mere seat: it will want it again.
        if hold.node in seen_nodes and (hold.nodes or hold.pod.job != task.job):
            changes[uid] = None
    for snapshot in snapshots:
        pods = {uid: peers[uid].pod for uid in peers.keys() & snapshot.tasks}
        pods.update({pod.uid: pod for pod in snapshot.tentative if pod.uid not in cluster.all(HOLDS)})
        pods.pop(task.uid, None)
        for uid, pod in pods.items():
            changes.pop(uid, None)
            is_known = uid in peers and (peers[uid].node, peers[uid].stage) == (snapshot.node, Stage.PLACED)
            if not is_known and (there := placed(engine, cluster, pod, snapshot.node, stamp, now)):
                changes[uid] = there
    return changes


def placed(engine: Engine, cluster: Cluster, pod: Pod, node: str, stamp: int, now: float) -> Hold | None:
    """The hold of a task that is on this node. None if it needs none, or the watch counts it already."""
    if cluster.is_settled(pod):
        return None
    attempt, last = engine.attempt(pod, cluster), cluster.all(HOLDS).get(pod.uid)
    offer = FilterResult({node}, groups=attempt.groups_of({node}), overflow=bool(last and last.overflow))
    return new_hold(attempt, offer, stamp, now, Stage.PLACED, node)


def after(changes: Mapping[str, Hold | None], holds: Iterable[Hold]) -> list[Hold]:
    return [*(hold for hold in holds if hold.pod.uid not in changes), *filter(None, changes.values())]


def is_peer(hold: Hold, task: Pod) -> bool:
    """Whether the same Volcano is placing both. To any other scheduler a hold is simply a hold."""
    return hold.stage is not None and hold.pod.scheduler == task.scheduler


def _discarded(holds: Iterable[Hold], cluster: Cluster, busy_job: str) -> set[str]:
    by_job: dict[str, list[Hold]] = {}
    for hold in holds:
        if hold.stage is not None and hold.pod.job not in ("", busy_job):
            by_job.setdefault(hold.pod.job, []).append(hold)
    return {
        hold.pod.uid for key, gang in by_job.items() if _is_incomplete(key, gang, cluster) for hold in gang
    }


def _is_incomplete(key: str, gang: Sequence[Hold], cluster: Cluster) -> bool:
    """A pod without a hold may have needed none. Only one that looks like a held pod is surely unplaced."""
    group = cluster.all(POD_GROUPS).get(key)
    if group is None or group.min_member <= len(gang):
        return False
    held = {hold.pod.uid for hold in gang}
    pods = [pod for pod in cluster.find(PODS_OF_JOB, key) if pod.uid not in held and pod.phase != "Failed"]
    shapes = {_shape(hold.pod) for hold in gang}
    unplaced = sum(pod.pending and _shape(pod) in shapes for pod in pods)
    members = len(held) + len(pods)
    return members >= group.min_member > members - unplaced


def _shape(pod: Pod) -> object:
    return (
        pod.owner,
        frozenset(pod.requests.items()),
        len(pod.claims),
        pod.annotations.get("volcano.sh/task-spec"),
    )
