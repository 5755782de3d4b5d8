"""A cluster in memory whose samples are folded as those of a file are."""

from collections import defaultdict

from moorage.cluster.kinds import PODS
from moorage.cluster.metrics import METRICS_KINDS, POD_SAMPLES
from moorage.cluster.sampling import fold_samples
from moorage.cluster.timestamp import timestamp
from moorage.features.registry import reduce_manifest
from tests.load import NOW, ONE_OF_TWO
from tests.world import World, node, pod_manifest


class Sampled(World):
    def add(self, *manifests):
        samples = [each for each in manifests if each["kind"].endswith("Metrics")]
        super().add(*(each for each in manifests if each not in samples))
        if samples:
            self.sample(*samples)

    def sample(self, *samples):
        """Replace every sample."""
        records = defaultdict(dict, {PODS: self.cluster.all(PODS), POD_SAMPLES: {}})
        for kind, key, record in map(reduce_manifest, samples):
            records[kind][key] = record
        folded = fold_samples(records)
        for kind in METRICS_KINDS:
            for key in {*self.cluster.all(kind), *folded[kind]}:
                self.cluster.put(kind, key, folded[kind].get(key))


def server(name, cpu=16, memory="64Gi", **labels):
    made = node(name, **labels)
    made["status"]["allocatable"] |= {"cpu": cpu, "memory": memory}
    return made


def sized_pod(name, spec=ONE_OF_TWO, *, on="", age=None, **options):
    """With an `age` it is Running, and started so many seconds before the samples were taken."""
    made = pod_manifest(name, on=on, **{"owner": None} | options)
    made["spec"] |= spec
    return made if age is None else made | {"status": {"phase": "Running", "startTime": timestamp(NOW - age)}}


def record(manifest):
    return reduce_manifest(manifest)[2]
