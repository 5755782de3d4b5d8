"""The cluster's state in memory: every record, with its indexes."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Mapping
from functools import partial
from itertools import islice
from typing import Any, ClassVar, TypeVar, cast

from moorage.cluster.jobs import PodGroup
from moorage.cluster.journal import NodeJournal
from moorage.cluster.kind import Index, Kind, R
from moorage.cluster.kinds import NODES, PODS, SOURCE, SOURCE_KEY, WORKLOAD_KINDS
from moorage.cluster.node import Node
from moorage.cluster.pod import Owner, Pod
from moorage.cluster.record import object_key
from moorage.cluster.source import SourceStatus
from moorage.cluster.workload import Workload

K = TypeVar("K", bound="Tracker")

REMEMBERED_DELETIONS = 10_000
REMEMBERED_CHANGES = 1024
"""For each kind."""


class Tracker:
    """Remembers what only the order of changes shows, such as a pod that failed and was then deleted.

    A subclass names its `kinds`, and each `Cluster` then keeps one instance of it.
    """

    kinds: ClassVar[tuple[Kind[Any], ...]]

    def __init_subclass__(cls) -> None:
        for kind in cls.kinds:
            kind.trackers.append(cls)

    def adjust(self, old: Any, new: Any, cluster: "Cluster") -> Any:
        """The record to store in place of `new`."""
        return new

    def changed(self, old: Any, new: Any, cluster: "Cluster") -> None:
        """Called once the change is stored. `old` is None for an addition, and `new` for a removal."""


class Cluster:
    """Policies only read it. Usage is always derived from the records, so it cannot drift."""

    def __init__(self) -> None:
        self._tables: defaultdict[Kind[Any], dict[str, Any]] = defaultdict(dict)
        self._indexes: dict[Index[Any], dict[Hashable, dict[str, Any]]] = {}
        self._trackers: dict[type[Tracker], Any] = {}
        self._versions: defaultdict[Kind[Any], int] = defaultdict(int)
        self._changed: defaultdict[Kind[Any], deque[str]] = defaultdict(
            partial(deque, maxlen=REMEMBERED_CHANGES)
        )
        # A pod that is absent may not have been seen yet. Only one that was seen to go is gone.
        self._deleted: OrderedDict[str, None] = OrderedDict()
        self.cached: dict[Callable[..., Any], tuple[int, dict[Hashable, Any]]] = {}
        """The results of `@cached` functions, each with the version that they were computed at."""
        self.cached_by_node: dict[str, dict[Callable[..., Any], tuple[object, Any]]] = {}
        """The results of `@cached_by_node` functions, each with its arguments."""
        self.nodes: Mapping[str, Node] = self._tables[NODES]
        self.journal = NodeJournal()
        self.changes = 0
        """Grows with every change to any record."""

    def all(self, kind: Kind[R]) -> Mapping[str, R]:
        return self._tables[kind]

    def get(self, kind: Kind[R], namespace: str, name: str) -> R | None:
        return self._tables[kind].get(object_key(namespace, name))

    def find(self, index: Index[R], key: Hashable = True) -> Collection[R]:
        found = self._buckets(index).get(key)
        return found.values() if found else ()

    def grouped(self, index: Index[R]) -> Mapping[Any, Mapping[str, R]]:
        """The whole index: for each of its keys, the records by their own key."""
        return self._buckets(index)

    def tracker(self, shape: type[K]) -> K:
        if shape not in self._trackers:
            self._trackers[shape] = shape()
        return cast(K, self._trackers[shape])

    def version(self, *kinds: Kind[Any]) -> int:
        """A number that grows whenever a record of these kinds changes."""
        return sum(map(self._versions.__getitem__, kinds))

    def changed_keys(self, kind: Kind[Any], since: int) -> set[str] | None:
        """The keys that changed after this version of the kind, or None if that was too long ago."""
        count, recent = self._versions[kind] - since, self._changed[kind]
        return set(islice(reversed(recent), count)) if count <= len(recent) else None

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
        """The watch's version of this very pod, and not of another with the same name."""
        return self.pod(pod.key, pod.uid)

    def pod(self, key: str, uid: str) -> Pod | None:
        found = self._tables[PODS].get(key)
        return found if found and found.uid == uid else None

    def was_deleted(self, uid: str) -> bool:
        """Whether the watch has lately shown the deletion of this pod or PodGroup."""
        return bool(uid) and uid in self._deleted

    def is_settled(self, pod: Pod) -> bool:
        """Whether the watch has shown that the pod needs no scheduler any more."""
        watched = self.watched(pod)
        return not watched.pending if watched else self.was_deleted(pod.uid)

    def put(self, kind: Kind[R], key: str, record: R | None) -> None:
        """Add, replace or (with None) remove a record."""
        table = self._tables[kind]
        old, trackers = table.get(key), [self.tracker(each) for each in kind.trackers]
        for tracker in trackers:
            record = tracker.adjust(old, record, self)
        if old == record:
            return
        self._reindex(kind, key, old, record)
        if record is None:
            del table[key]
        else:
            table[key] = record
        self._versions[kind] += 1
        self._changed[kind].append(key)
        self.changes += 1
        if kind.per_node:
            self._touch(key)
        if isinstance(old, (Pod, PodGroup)) and old.uid != getattr(record, "uid", None):
            self._deleted[old.uid] = None
            if len(self._deleted) > REMEMBERED_DELETIONS:
                self._deleted.popitem(last=False)
        for tracker in trackers:
            tracker.changed(old, record, self)
        if record is None and len(self.journal) > 2 * len(self.nodes) + 1000:
            self.journal.keep_only(self.nodes)

    def _buckets(self, index: Index[R]) -> dict[Hashable, dict[str, R]]:
        if index not in self._indexes:
            buckets = self._indexes[index] = {}
            for key, record in self._tables[index.kind].items():
                for bucket in index.listed(index.key(record)):
                    buckets.setdefault(bucket, {})[key] = record
        return self._indexes[index]

    def _reindex(self, kind: Kind[R], key: str, old: R | None, new: R | None) -> None:
        for index in kind.indexes:
            before, after = old and index.key(old), new and index.key(new)
            if before is None and after is None:
                continue
            buckets, was, now = self._buckets(index), index.listed(before), index.listed(after)
            for bucket in was:
                if bucket not in now:
                    del buckets[bucket][key]
                    if not buckets[bucket]:
                        del buckets[bucket]
            for bucket in now:
                buckets.setdefault(bucket, {})[key] = cast(R, new)
            for node in {*was, *now} if index.by_node else ():
                self._touch(cast(str, node))

    def _touch(self, node: str) -> None:
        self.journal.touch(node)
        self.cached_by_node.pop(node, None)
