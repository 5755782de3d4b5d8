"""QueuePolicies, for the catalog."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from moorage.cluster.node import Node
from moorage.cluster.pod import Owner, Pod
from moorage.cluster.quantity import Resources, add
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.features.queues.budgets.balance import spent_budget
from moorage.features.queues.limits import QueueLimit, queue_limits
from moorage.features.queues.owners.chain import job_key, owners_of
from moorage.features.queues.records import QUEUE_POLICIES, QueuePolicy
from moorage.features.queues.selection.coverage import Charge, policies_of_pod, queue_of
from moorage.features.queues.usage import Account, requested
from moorage.framework.catalog import PolicyInfo, PolicySource
from moorage.framework.config import Config
from moorage.framework.replay import Replay


class JobPod(NamedTuple):
    job: str
    accounts: tuple[Account, ...]
    requests: tuple[tuple[str, int], ...]


class QueueReplay(Replay[JobPod]):
    """It goes pod by pod, so of a gang that would be held whole it counts only the pods beyond the limit."""

    def __init__(self, policy: QueuePolicy, cluster: Cluster, config: Config) -> None:
        self._cluster, self._config = cluster, config
        self._limits: list[QueueLimit] = [
            each for each in queue_limits(cluster) if each.policy.name == policy.name
        ]
        self._jobs: defaultdict[Account, set[str]] = defaultdict(set)
        self._used: defaultdict[Account, Resources] = defaultdict(dict)
        self.depends_on_node = any(each.by_class for each in self._limits)

    def demand(self, pod: Pod) -> JobPod:
        job = (owners_of(pod, self._cluster) or (Owner("", "Pod", pod.name, pod.uid),))[-1]
        charge = Charge.of(pod.namespace, job, [pod], self._cluster)
        accounts = tuple((each, charge.account(each)) for each in self._limits if each.counts(pod.requests))
        return JobPod(job_key(pod.namespace, job), accounts, tuple(requested([pod]).items()))

    def admit(self, demand: JobPod, node: Node, *, overflow: bool) -> Rejection | None:
        more = dict(demand.requests)
        accounts = [each for each in demand.accounts if each[0].covers_node(node.labels)]
        for limit, subject in accounts:
            jobs = self._jobs[limit, subject]
            why = limit.breach(
                subject, 0 if demand.job in jobs else len(jobs) + 1, self._used[limit, subject], more
            )
            if why := why or spent_budget(limit, subject, more, self._cluster, self._config.exempts):
                return why
        for account in accounts:
            self._jobs[account].add(demand.job)
            self._used[account] = add(self._used[account], more)
        return None


def _all(cluster: Cluster) -> Iterator[PolicyInfo]:
    for each in cluster.all(QUEUE_POLICIES).values():
        yield PolicyInfo(
            each,
            each.error,
            each.mode,
            each.enforce_at,
            needs_volcano=not each.selects_pods,
            rejects=bool(each.limits),
            replay=partial(QueueReplay, each),
        )


def _selecting(pod: Pod, cluster: Cluster) -> Iterator[QueuePolicy]:
    found, queue = policies_of_pod(pod, cluster), queue_of(pod, cluster)
    yield from found if isinstance(found, list) else ()
    for each in cluster.all(QUEUE_POLICIES).values() if queue else ():
        if not each.selects_pods and each.covers(queue):
            yield each


QUEUE_SOURCE = PolicySource([QUEUE_POLICIES], _all, _selecting, ("queues-audit",))
