"""Two waves of pods that want more than every limit allows, and some that leave to make room."""

import asyncio
from contextlib import suppress

from moorage.kube.api import ApiError
from moorage_cli.scheduler_config import DEFAULT_SCHEDULER
from moorage_cli.waiting import wait_until
from tests.chaos.estate import JOBS, QUEUED_APPS, ROLE
from tests.e2e.builders import pod, replicated
from tests.load import ONE_OF_TWO, WATTS
from tests.unit.storage.builders import new_claim, new_pod
from tests.unit.topology.builders import fixed, pod_spec
from tests.volcano import GPU

PODS = "/api/v1/namespaces/default/pods"
AT_ONCE = {"gracePeriodSeconds": 0}
CLAIM = "PersistentVolumeClaim"
LEAVERS = 3


class Burst:
    def __init__(self, client, random, name):
        self.schedulers = [DEFAULT_SCHEDULER]
        self.storage_classes = ["named", "lvm"]
        self._client = client
        self._random = random
        self._name = name
        self._rest = []

    async def begin(self):
        """Return in the middle of the first wave."""
        first, self._rest = [], []
        for units in self._apps():
            cut = self._random.randint(1, len(units) - 1) if len(units) > 1 else self._random.randint(0, 1)
            first += units[:cut]
            self._rest += units[cut:]
        await self._create(first)
        await asyncio.sleep(self._random.uniform(0, 0.25))

    async def second_wave(self):
        await self._create(self._rest)
        await asyncio.sleep(self._random.uniform(0.2, 0.8))

    async def make_room(self, pods):
        """Delete a few of these, with their claims."""
        bound = sorted((each for each in pods if "nodeName" in each["spec"]), key=_name)
        await asyncio.gather(*map(self.delete, self._random.sample(bound, min(LEAVERS, len(bound)))))

    async def delete(self, leaver):
        with suppress(ApiError):  # A fault has deleted it already.
            await self._client.request("DELETE", f"{PODS}/{_name(leaver)}", json=AT_ONCE)
            for volume in leaver["spec"].get("volumes", ()):
                await self._client.delete(CLAIM, volume["persistentVolumeClaim"]["claimName"])

    async def clear(self):
        client = self._client
        await client.delete_all("ReplicaSet")

        async def is_empty():
            await client.request("DELETE", PODS, json=AT_ONCE)
            await client.delete_all(CLAIM)
            return not any(
                [await client.list(kind, "default") for kind in ("Pod", CLAIM, "PersistentVolume")]
            )

        await wait_until(is_empty, "the burst's pods and volumes to go")

    async def _create(self, units):
        self._random.shuffle(units)
        await self._client.create_all(each for unit in units for each in unit)

    def _apps(self):
        """For each app, its units: the objects that are created together."""

        def named(app, count):
            return [f"{app}-{self._name}-{number}" for number in range(count)]

        def on(role):
            return {"nodeSelector": {ROLE: role}, **self._scheduler()}

        def with_claim(name):
            claim = new_claim(name, 60, self._random.choice(self.storage_classes))
            return [claim, new_pod(name, name, app="db", **on("storage"))]

        return [
            [[self._replica_set("api", 10)]],
            [[self._replica_set("web", 11)]],
            [[self._replica_set("gated", 10)]],
            [[self._replica_set("capped", 7)]],
            [[pod(name, app="solver", **pod_spec(fixed(5)), **on("numa"))] for name in named("solver", 6)],
            [[pod(name, app="pinned", **pod_spec(fixed(3)), **on("dense"))] for name in named("pinned", 6)],
            [[self._job_pod(name)] for name in named("train", 5)],
            *([[self._gpu_job(app, name)] for name in named(app, 3)] for app in QUEUED_APPS),
            [[self._gpu_job("spent", f"spent-{self._name}")]],
            [[pod(name, app="encoder", **ONE_OF_TWO, **on("loaded"))] for name in named("encoder", 6)],
            [[self._powered_pod(name)] for name in named("powered", 8)],
            [with_claim(name) for name in named("db", 5)],
        ]

    def _replica_set(self, app, replicas):
        made = replicated("ReplicaSet", replicas, app=app, pod_spec=self._scheduler())
        made["metadata"]["name"] = f"{app}-{self._name}"
        return made

    def _gpu_job(self, app, name):
        """A ReplicaSet, since a Job would wait 10 s before it replaced a pod."""
        spec = pod_spec({"resources": {"limits": {GPU: "1"}}}) | self._scheduler()
        return replicated("ReplicaSet", 2, app=app, pod_spec=spec) | {"metadata": {"name": name}}

    def _job_pod(self, name):
        made = pod(name, app="train", **pod_spec({"resources": {"limits": {GPU: "1"}}}), **self._scheduler())
        made["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": self._random.choice(JOBS)}
        return made

    def _powered_pod(self, name):
        made = pod(name, app="powered", **self._scheduler())
        made["metadata"]["annotations"] = {WATTS: str(self._random.choice((400, 500)))}
        return made

    def _scheduler(self):
        return {"schedulerName": self._random.choice(self.schedulers)}


def _name(item):
    return item["metadata"]["name"]
