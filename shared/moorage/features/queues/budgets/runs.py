"""For how long each pod has had its node, and whom that is charged to."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from moorage.cluster.caching import cached
from moorage.cluster.jobs import POD_GROUPS
from moorage.cluster.kinds import PODS
from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Unseen
from moorage.cluster.state import Cluster, Tracker
from moorage.cluster.timestamp import unix_time
from moorage.features.queues.jobs import Job
from moorage.features.queues.limits import QueueLimit, queue_limits
from moorage.features.queues.owners.chain import job_key, owners_of
from moorage.features.queues.records import QUEUE_POLICIES
from moorage.features.queues.selection.coverage import Charge, policies_of_pod
from moorage.features.queues.selection.records import ADMITTED_PODS, RESERVATIONS
from moorage.features.queues.started_jobs import started_jobs

REMEMBERED_PODS = 20_000
QUIET_WATCH_SECONDS = 14
"""A watch that is alive confirms that at least this often."""


@dataclass(frozen=True)
class Run:
    pod: Pod
    end: float | None
    """None while it runs."""
    accounts: Mapping[tuple[str, str], str]
    """Its account under each budget, by the policy's name and the limit's scope."""

    is_seen_late: bool = False
    """Whether it had finished when this process first saw it, so that its job may be unknown by now."""

    @property
    def start(self) -> int:
        return unix_time(self.pod.started or self.pod.bound or self.pod.created)


class EndedRuns(Tracker):
    """Remembers the pods that have ended, since one may be deleted before its last minute is saved."""

    kinds = (PODS,)

    def __init__(self) -> None:
        self.by_uid: OrderedDict[str, Run] = OrderedDict()

    def adjust(self, old: Any, new: Any, cluster: Cluster) -> Any:
        """This runs before the change, while the pod's job still has it."""
        if old and old.node and budgeted_limits(cluster) and old.uid not in self.by_uid:
            last = new if new and new.uid == old.uid else None
            if (last is None or last.finished) and (accounts := _accounts(old, cluster)):
                ended = unix_time((last or old).ended)
                end = ended if ended or old.finished else known_until(cluster)
                self.by_uid[old.uid] = Run(old, end, accounts, old.finished)
                if len(self.by_uid) > REMEMBERED_PODS:
                    self.by_uid.popitem(last=False)
        return new


def known_until(cluster: Cluster) -> float:
    """The time up to which the watch has shown what ran. It stands still during an outage."""
    source = cluster.source
    return min(source.at, source.current_at + QUIET_WATCH_SECONDS) if source else 0


@cached(QUEUE_POLICIES)
def budgeted_limits(cluster: Cluster) -> list[QueueLimit]:
    return [limit for limit in queue_limits(cluster) if limit.spec.budget]


def runs(cluster: Cluster) -> Iterator[Run]:
    """A pod that finished during an outage is found as long as it exists."""
    remembered = cluster.tracker(EndedRuns).by_uid
    yield from remembered.values()
    for pod in cluster.all(PODS).values():
        if pod.node and pod.uid not in remembered and (accounts := _accounts(pod, cluster)):
            yield Run(pod, unix_time(pod.ended) if pod.finished else None, accounts, pod.finished)


def _accounts(pod: Pod, cluster: Cluster) -> dict[tuple[str, str], str]:
    found, node = {}, cluster.nodes.get(pod.node)
    selecting = policies_of_pod(pod, cluster)
    selecting = [] if isinstance(selecting, Unseen) else selecting
    charge = _charge(pod, cluster) if selecting or pod.uid in cluster.all(ADMITTED_PODS) else None
    group = pod.job and (started_jobs(cluster).get(pod.job) or cluster.all(POD_GROUPS).get(pod.job))
    for limit in budgeted_limits(cluster):
        if limit.by_class and not (node and limit.covers_node(node.labels)):
            continue
        if group and (subject := limit.subject(Job(group, (pod,)))):
            found[limit.policy.name, limit.scope] = subject
        elif (
            limit.policy.selects_pods
            and charge
            and (limit.policy in selecting or charge.is_under(limit.policy, cluster))
        ):
            found[limit.policy.name, limit.scope] = charge.account(limit)
    return found


def _charge(pod: Pod, cluster: Cluster) -> Charge | None:
    admitted, owners = cluster.all(ADMITTED_PODS).get(pod.uid), owners_of(pod, cluster)
    key = admitted.job if admitted else job_key(pod.namespace, owners[-1]) if owners else ""
    if (reservation := cluster.all(RESERVATIONS).get(key)) and reservation.has_pods:
        return Charge.recorded(reservation)
    return Charge.of(pod.namespace, owners[-1], [pod], cluster) if owners else None
