"""All records, in memory, with their indexes."""

from collections import OrderedDict, deque
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any, TypeVar, cast

from moorage.model.holds import Attempt, Hold
from moorage.model.journal import NodeJournal
from moorage.model.kind import Index, Kind, R
from moorage.model.kinds import HOLDS, KINDS, NODES, PODS, PODS_ON_NODE, SOURCE, SOURCE_KEY, WORKLOAD_KINDS
from moorage.model.node import Node
from moorage.model.pod import Owner, Pod
from moorage.model.queues import PodGroup, StartedJob
from moorage.model.record import object_key
from moorage.model.source import SourceStatus
from moorage.model.started_jobs import as_started, in_its_job, in_job
from moorage.model.workload import Workload

T = TypeVar("T")

REMEMBERED_DELETIONS = 10_000
REMEMBERED_FAILURES = 1000


class Cluster:
    """Policies only read it. Usage is always derived from the records; there are no running totals."""

    def __init__(self) -> None:
        self._tables: dict[Kind[Any], dict[str, Any]] = {kind: {} for kind in KINDS.values()}
        self._indexes: dict[Index[Any], dict[Hashable, dict[str, Any]]] = {
            index: {} for kind in KINDS.values() for index in kind.indexes
        }
        self._versions = dict.fromkeys(KINDS.values(), 0)
        self._derived: dict[Callable[..., Any], tuple[int, Any]] = {}
        # A pod that is absent may not have been seen yet. Only one that was seen to go is gone.
        self._deleted: OrderedDict[str, None] = OrderedDict()
        self.deleted_failures: deque[Pod] = deque(maxlen=REMEMBERED_FAILURES)
        """Pods that their node had failed. A StatefulSet deletes those at once, and tries again."""
        self.started_jobs: dict[str, PodGroup] = {}
        """By key, for each job with a bound pod. See `as_started`."""
        self.derived_by_node: dict[str, dict[Callable[..., Any], Any]] = {}
        """See `NodeView.derived`."""
        self.fixed_by_node: dict[str, dict[Callable[..., Any], Any]] = {}
        """See `NodeView.fixed`."""
        self.nodes: Mapping[str, Node] = self._tables[NODES]
        self.journal = NodeJournal()

    def all(self, kind: Kind[R]) -> Mapping[str, R]:
        return self._tables[kind]

    def get(self, kind: Kind[R], namespace: str, name: str) -> R | None:
        return self.all(kind).get(object_key(namespace, name))

    def find(self, index: Index[R], key: Hashable = True) -> Collection[R]:
        found = self._indexes[index].get(key)
        return found.values() if found else ()

    def grouped(self, index: Index[R]) -> Mapping[Any, Mapping[str, R]]:
        return self._indexes[index]

    def version(self, *kinds: Kind[Any]) -> int:
        """A number that grows whenever a record of these kinds changes."""
        return sum(map(self._versions.__getitem__, kinds))

    def derived(self, compute: Callable[["Cluster"], T], *kinds: Kind[Any]) -> T:
        """`compute(cluster)`, remembered until a record of the kinds that it reads changes."""
        version = self.version(*kinds)
        known = self._derived.get(compute)
        if known is None or known[0] != version:
            known = self._derived[compute] = (version, compute(self))
        return cast(T, known[1])

    @property
    def source(self) -> SourceStatus | None:
        return self.all(SOURCE).get(SOURCE_KEY)

    @property
    def now(self) -> float:
        """The time of the watcher's last heartbeat. It is the only clock that policies have."""
        source = self.source
        return source.at if source else 0

    def workload(self, namespace: str, owner: Owner) -> Workload | None:
        kind = WORKLOAD_KINDS.get((owner.group, owner.kind))
        found = self.get(kind, namespace, owner.name) if kind else None
        return found if found and owner.has_uid(found.uid) else None

    def watched(self, pod: Pod) -> Pod | None:
        """The watch's version of this very pod, not of a namesake."""
        return self.pod(pod.key, pod.uid)

    def pod(self, key: str, uid: str) -> Pod | None:
        found = self.all(PODS).get(key)
        return found if found and found.uid == uid else None

    def was_deleted(self, uid: str) -> bool:
        """Of a pod or a PodGroup, if that was lately."""
        return bool(uid) and uid in self._deleted

    def is_settled(self, attempt: Attempt) -> bool:
        """Whether the watch has shown that the pod needs no scheduler any more."""
        watched = self.watched(attempt.pod)
        return not watched.pending if watched else self.was_deleted(attempt.pod.uid)

    def open_holds(self) -> list[Hold]:
        """A hold stops counting with the very change that binds its pod: no gap, and no double count."""
        return [hold for hold in self.all(HOLDS).values() if not self.is_settled(hold)]

    def put(self, kind: Kind[R], key: str, record: R | None) -> None:
        """Add, replace or (with None) remove a record."""
        if isinstance(record, Pod):
            record = cast(R, in_its_job(record, self._tables[kind].get(key), self))
        self._put(kind, key, record)
        if isinstance(record, StartedJob):
            self._recall(record)

    def _recall(self, job: StartedJob) -> None:
        """Undoes the edits to a job that were made before this state was loaded."""
        for pod in list(job.placed(self)):
            self._put(PODS, pod.key, in_job(pod, job.group.name))
            self.started_jobs[job.group.key] = job.group

    def _put(self, kind: Kind[R], key: str, record: R | None) -> None:
        table = self._tables[kind]
        old = table.get(key)
        if old == record:
            return
        if record is None:
            del table[key]
        else:
            table[key] = record
        self._versions[kind] += 1
        for index in kind.indexes:
            was = None if old is None else index.key(old)
            now = None if record is None else index.key(record)
            if was is not None or now is not None:
                self._reindex(index, key, record, index.keys(was), index.keys(now))
        if isinstance(old or record, (Pod, PodGroup)):
            self._note_change(old, record)
        if record is None and len(self.journal) > 2 * len(self.nodes) + 1000:
            self.journal.keep_only(self.nodes)

    def _note_change(self, old: Any, new: Any) -> None:
        """Of a pod or a PodGroup."""
        if old and old.uid != getattr(new, "uid", None):
            self._note_deletion(old)
        for each in (old, new):
            if key := each and (each.job if isinstance(each, Pod) else each.key):
                if started := as_started(key, self):
                    self.started_jobs[key] = started
                else:
                    self.started_jobs.pop(key, None)

    def _note_deletion(self, gone: Pod | PodGroup) -> None:
        self._deleted[gone.uid] = None
        if len(self._deleted) > REMEMBERED_DELETIONS:
            self._deleted.popitem(last=False)
        if isinstance(gone, Pod) and gone.phase == "Failed" and gone.node and gone.reason:
            self.deleted_failures.append(gone)

    def _reindex(
        self, index: Index[R], key: str, new: R | None, was: Collection[Any], now: Collection[Any]
    ) -> None:
        buckets = self._indexes[index]
        for bucket in was:
            if bucket not in now:
                del buckets[bucket][key]
                if not buckets[bucket]:
                    del buckets[bucket]
        for bucket in now:
            buckets.setdefault(bucket, {})[key] = new
        if index.by_node:
            for node in {*was, *now}:
                self.journal.touch(node)
                self.derived_by_node.pop(node, None)
                if index is not PODS_ON_NODE:
                    self.fixed_by_node.pop(node, None)
