"""A cluster in memory with storage classes, and the questions that storage tests ask of it."""

from itertools import count

from msgspec.structs import replace

from moorage.cluster.kinds import PODS_ON_NODE, SOURCE, SOURCE_KEY
from moorage.cluster.rejection import Rejection
from moorage.cluster.source import SourceStatus
from moorage.features.registry import BuiltInConfig as Config
from moorage.features.registry import reduce_manifest
from moorage.features.storage.allocation import allocate
from moorage.features.storage.grants import ALLOCATIONS, BASELINES
from moorage.features.storage.node_storage import read_node_storage
from moorage.features.storage.settings import LocalStorageSettings
from moorage.features.storage.shared_pools import shared_baselines
from tests.unit.storage.builders import CLASSES, GI, claim, node, pod
from tests.world import World


class StorageCluster(World):
    """It has the nodes n1 and n2."""

    def __init__(self, *manifests, **settings):
        settings = LocalStorageSettings(**settings)
        super().__init__(*CLASSES, node("n1"), node("n2"), *manifests, config=Config(local_storage=settings))
        self.policy = settings.policy()
        self._stamps = count(1)

    def remove(self, *manifests):
        for each in manifests:
            self.cluster.put(*reduce_manifest(each)[:2], None)

    def pod(self, name, *volumes, **options):
        return self.put(reduce_manifest(pod(name, *volumes, **options))[2])

    def asking(self, *sizes, of="lvm", name="new", on=""):
        """A pod with a new claim of each size, named new-0, new-1 and so on."""
        names = [f"{name}-{at}" for at in range(len(sizes))]
        self.add(*(claim(each, size, of, on=on) for each, size in zip(names, sizes, strict=True)))
        return self.pod(name, *names)

    def rejection(self, record, on="n1"):
        """With its numbers, or None if the pod fits."""
        rejected = self.attempt(record).filter({on}).rejected
        return next((rejection for _, rejection in rejected), None)

    def free(self, on="n1"):
        return {pool.name: pool.free / GI for pool in self.policy.storage(on, self.cluster).pools}

    def allocate(self, name, on="n1"):
        """Decide and record, as the filter worker does. Returns the pool or the refusal."""
        found = allocate(self.policy, self.cluster, f"default/{name}", on, next(self._stamps))
        if isinstance(found, Rejection):
            return found
        for each in found.new:
            self.cluster.put(ALLOCATIONS, each.uid, each)
        return found.answer.pool

    def tick(self, seconds=1):
        """Let time pass, and do the watcher's chores."""
        self.now += seconds
        cluster = self.cluster
        cluster.put(SOURCE, SOURCE_KEY, SourceStatus("open", self.now, live=True, at=self.now))
        for uid, allocation in list(cluster.all(ALLOCATIONS).items()):
            if allocation.is_over(cluster, self.now):
                cluster.put(ALLOCATIONS, uid, None)
        lag = self.policy.capacity_lag
        wanted = shared_baselines(cluster, self.now, lag)
        for each in cluster.nodes.values():
            pods = cluster.find(PODS_ON_NODE, each.name)
            wanted |= read_node_storage(each, pods, cluster, self.now, lag).baselines
        for key in {*cluster.all(BASELINES), *wanted}:
            cluster.put(BASELINES, key, wanted.get(key))

    def bind(self, record, on="n1"):
        return self.put(replace(record, node=on))
