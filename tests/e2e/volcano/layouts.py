"""Random layouts of one full node, and what a vc-scheduler evicts from each for a waiting job."""

import itertools
import random
from contextlib import suppress
from dataclasses import dataclass

from moorage_cli.errors import WaitTimeoutError
from moorage_cli.sandbox.nodes import made_up_node
from moorage_cli.waiting import wait_until
from tests.e2e.builders import manifest, pod
from tests.e2e.volcano.scheduler import for_volcano
from tests.volcano import API, GPU, pod_group, queue_policy

URGENT = "volcano-urgent"
_runs = itertools.count()


@dataclass(frozen=True)
class Job:
    """Each pod has one GPU."""

    name: str
    replicas: int
    surplus: int = 0
    """How many pods it has beyond its minMember."""
    is_young: bool = False
    is_urgent: bool = False
    system: str = ""
    """Why conformance spares it: "namespace" or "class"."""


@dataclass(frozen=True)
class Layout:
    action: str
    jobs: tuple[Job, ...]
    wanted: int
    """The size of the waiting gang."""
    budget: int | None = None
    weight: int = 1
    """Of the running jobs' queue. A high weight leaves the waiting job's queue no share to reclaim."""

    @property
    def protects(self):
        return self.budget is not None or any(job.is_young for job in self.jobs)


@dataclass(frozen=True)
class Outcome:
    evicted: list[Job]
    """The job of each evicted pod."""
    is_placed: bool


def random_layout(seed):
    rng, jobs = random.Random(seed), []
    while sum(job.replicas for job in jobs) < 5:
        replicas = rng.randint(1, 3)
        job = Job(
            f"job{len(jobs)}",
            replicas,
            surplus=int(replicas > 1 and rng.random() < 0.3),
            is_young=rng.random() < 0.4,
            is_urgent=rng.random() < 0.2,
            system=rng.choices(["", "namespace", "class"], [6, 1, 1])[0],
        )
        jobs.append(job)
    action, budget = ("preempt", "reclaim")[seed % 2], rng.choice([None, None, None, 0, 1, 2])
    return Layout(action, tuple(jobs), rng.randint(1, 2), budget, rng.choice([1, 1, 1, 1, 1, 50]))


class Trials:
    """Plays layouts, one after the other, under the vc-scheduler that writes `log`."""

    def __init__(self, site, log):
        self._site, self._client, self._log = site, site.client, log

    async def play(self, layout, *, opt_out=False, expect_placed=False):
        """With `opt_out`, young and system pods carry Volcano's own annotation against eviction."""
        run = f"{self._site.namespace}-{next(_runs)}"
        try:
            await self._fill_node(run, layout, opt_out)
            await self._cycles_pass(3)
            queue = run if layout.action == "preempt" else f"{run}-other"
            await self._add(run, Job("waiting", layout.wanted, is_urgent=True), queue)

            async def is_placed():
                pods = await self._pods(run, "waiting")
                return all("nodeName" in each["spec"] for each in pods)

            if expect_placed:  # Volcano's votes follow Go's map order, so it can take many cycles.
                with suppress(WaitTimeoutError):
                    await wait_until(is_placed, "the waiting job to be placed", timeout=90)
            evicted = None
            while evicted != (evicted := await self._evicted(run, layout)):
                await self._cycles_pass(8)
            return Outcome(evicted, await is_placed())
        finally:
            await self._clear(run)

    async def _fill_node(self, run, layout, opt_out):
        gpus = sum(job.replicas for job in layout.jobs)
        await self._site.create(made_up_node(run, {}, {GPU: str(gpus)}))
        for name, weight in ((run, layout.weight), (f"{run}-other", 1)):
            await self._site.create(
                manifest(API, "Queue", name, spec={"weight": weight, "reclaimable": True})
            )
            await self._site.patch("Queue", f"{name}/status", {"status": {"state": "Open"}})
        budget = {} if layout.budget is None else {"maxEvictions": layout.budget}
        await self._site.add_policy(queue_policy(queues=[run], preemption={"minRuntime": "1h", **budget}))
        for job in layout.jobs:
            await self._add(run, job, run, node=run, opt_out=opt_out and bool(job.is_young or job.system))

        async def are_running():
            return all(each["status"]["phase"] == "Running" for each in await self._pods(run))

        await wait_until(are_running, "the pods to run")
        for job in layout.jobs:
            for each in () if job.is_young else await self._pods(run, job.name):
                name, namespace = each["metadata"]["name"], each["metadata"]["namespace"]
                started = {"status": {"startTime": "2020-01-01T00:00:00Z"}}
                await self._client.patch("Pod", f"{name}/status", started, namespace)

    async def _add(self, run, job, queue, *, node=None, opt_out=False):
        name, priority = f"{run}-{job.name}", URGENT if job.is_urgent else None
        group = pod_group(
            name, members=job.replicas - job.surplus, gpus=None, queue=queue, labels={"run": run}
        )
        group["spec"]["priorityClassName"] = priority
        spec = {"priorityClassName": "system-cluster-critical" if job.system == "class" else priority}
        pods = [pod(f"{name}-{n}", app=job.name, nodeName=node, **spec) for n in range(job.replicas)]
        for each in pods:
            for_volcano(each, name, {GPU: "1"})
            each["metadata"]["labels"]["run"] = run
            each["metadata"]["annotations"] |= {"volcano.sh/preemptable": "false"} if opt_out else {}
        namespace = "kube-system" if job.system == "namespace" else self._site.namespace
        await self._client.create(group, namespace)
        await self._client.create_all(pods, namespace)

    async def _pods(self, run, job=None):
        pods = await self._client.list("Pod", labels=f"run={run}" + (f",app={job}" if job else ""))
        return [each for each in pods if "deletionTimestamp" not in each["metadata"]]

    async def _evicted(self, run, layout):
        left = [each["metadata"]["labels"]["app"] for each in await self._pods(run)]
        return [job for job in layout.jobs for _ in range(job.replicas - left.count(job.name))]

    async def _cycles_pass(self, count):
        start = self._log.stat().st_size

        async def have_passed():
            with self._log.open("rb") as log:
                log.seek(start)
                return log.read().count(b"Close Session") > count

        await wait_until(have_passed, f"{count} of Volcano's cycles")

    async def _clear(self, run):
        for namespace in (self._site.namespace, "kube-system"):
            options = {"params": {"labelSelector": f"run={run}"}, "json": {"gracePeriodSeconds": 0}}
            await self._client.request("DELETE", f"/api/v1/namespaces/{namespace}/pods", **options)
            await self._client.delete_all("PodGroup", namespace, labels=f"run={run}")
        for kind, name in (
            ("Node", run),
            ("Queue", run),
            ("Queue", f"{run}-other"),
            ("QueuePolicy", "limits"),
        ):
            await self._client.delete(kind, name)
