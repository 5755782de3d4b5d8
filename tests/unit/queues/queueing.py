"""A cluster in memory with a clock, the queue-policy worker's pass, and a scheduler for either path."""

from collections import Counter
from copy import deepcopy
from itertools import islice

from msgspec.structs import replace

from moorage.cluster.kinds import JOBS, PODS, SOURCE, SOURCE_KEY
from moorage.cluster.pod import GATE, confined_to
from moorage.cluster.source import SourceStatus
from moorage.cluster.timestamp import timestamp, unix_time
from moorage.features.queues.admission.changes import changes
from moorage.features.queues.admission.line import Line
from moorage.features.registry import FEATURES, GRANT_KINDS, reduce_manifest
from moorage.framework.holds import PINS
from moorage.framework.pipeline import decide_at_gate
from moorage_cli.sandbox.nodes import made_up_node
from tests.queues import job
from tests.volcano import GPU, MODEL
from tests.world import World, owned

START = unix_time("2031-03-10T12:00:00Z")


def gpu_node(name, gpus=64, model="h100"):
    return made_up_node(name, {MODEL: model}, {GPU: str(gpus)})


class Queueing(World):
    def __init__(self, *manifests, config=None):
        super().__init__(config=config)
        self.now, self.templates = START, {}
        self.tick(0)
        self.add(*manifests)

    def add(self, *manifests):
        for each in map(deepcopy, manifests):
            meta = each["metadata"]
            meta |= {"uid": f"{each['kind']}/{meta['name']}", "creationTimestamp": timestamp(self.now)} | meta
            super().add(each)

    def tick(self, seconds, **status):
        self.now += seconds
        self.cluster.put(SOURCE, SOURCE_KEY, SourceStatus("open", self.now, False, at=self.now, **status))

    def submit(self, name, size, *, pods=None, priority=0, **options):
        """A Job, a second after the last, with all its pods unless `pods` says otherwise."""
        self.tick(1)
        made = job(name, size, priority=priority, **options)
        self.templates[name] = made["spec"]["template"]
        self.add(made)
        for _ in range(size if pods is None else pods):
            self.new_pod(self.templates[name], f"Job/{name}", "batch/v1")

    def new_pod(self, template, owner=None, api_version="apps/v1", **metadata):
        name = f"pod-{next(self._numbers):04}"
        made = {"apiVersion": "v1", "kind": "Pod", "spec": template["spec"]}
        made["metadata"] = template["metadata"] | {"name": name, "uid": name, **metadata}
        record = reduce_manifest(owned(made, owner, api_version) if owner else made)[2]
        gates = (GATE,) if any(each.scope_of(record, self.cluster) for each in FEATURES.gatings) else ()
        return self.put(replace(record, created=timestamp(self.now), gates=gates))

    def pods(self, app=None):
        found = self.cluster.all(PODS).values()
        return [pod for pod in found if not pod.finished and app in (None, pod.labels["app"])]

    def line(self):
        return Line(self.cluster, self.engine.config, self.now)

    def admit(self, most=None):
        """One pass of the worker, and of the watcher's reaper. Gives the number of changes."""
        for kind in GRANT_KINDS:
            for key, grant in list(self.cluster.all(kind).items()):
                if grant.is_over(self.cluster, self.now):
                    self.cluster.put(kind, key, None)
        found = list(islice(changes(self.line(), self.cluster, next(self._numbers)), most))
        for change in found:
            self.cluster.put(*change)
        return len(found)

    def offer(self, pod):
        """Take the pod through its gate and the filter. Gives a node that it may be bound to."""
        if pod.gated:
            result = decide_at_gate(self.engine.gate_attempt(pod, self.cluster), 0, self.now)
            if result.obstacle:
                return None
            self.cluster.put(PINS, pod.uid, result.record)
            pod = self.put(replace(confined_to(pod, result.pinning.requirements), gates=()))
        with_room = self.attempt(pod).with_room(self.cluster.nodes.keys())
        if offered := with_room and self.filter(pod, with_room).nodes:
            return min(offered)
        self.put(replace(pod, unschedulable="- no node"))
        return None

    def bind(self, pod, node):
        self.put(replace(self.cluster.watched(pod), node=node, started=timestamp(self.now)))

    def settle(self):
        """Run until nothing changes. Gives the bound pods per app."""
        for _ in range(20):
            changed = self.admit()
            for pod in self.pods():
                if pod.pending and (node := self.offer(pod)):
                    changed += 1
                    self.bind(pod, node)
            if not changed:
                return dict(Counter(pod.labels["app"] for pod in self.pods() if pod.node))
        raise AssertionError("the worker keeps writing")

    def delete(self, *pods):
        for pod in pods:
            self.cluster.put(PODS, pod.key, None)

    def finish(self, app):
        for pod in self.pods(app):
            self.put(replace(pod, phase="Succeeded", ended=timestamp(self.now)))
        self.edit_job(app, roles=())

    def lose_redis(self):
        for kind in GRANT_KINDS:
            for key in list(self.cluster.all(kind)):
                self.cluster.put(kind, key, None)

    def edit_job(self, app, **fields):
        self.cluster.put(JOBS, f"default/{app}", replace(self.cluster.get(JOBS, "default", app), **fields))

    def held(self, name):
        return next(each.held for each in self.line().decisions.values() if each.job.owner.name == name)
