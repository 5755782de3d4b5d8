"""Seeded runs in which jobs come, fail and end while the worker, the scheduler and edits interleave."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from moorage.features.queues.admission.giving_way import pods_in_the_way
from moorage.features.queues.admission.grouping import queued_jobs
from moorage.features.queues.admission.lifecycle import is_running
from tests.queues import PATHS, per_model, per_user, selecting
from tests.unit.queues.queueing import Queueing, gpu_node
from tests.volcano import GPU, USER

PER_USER, JOBS_PER_USER, H100_PER_USER, TEAM = 8, 2, 4, 12
LIMITS = (
    per_user(PER_USER, maxRunningJobs=JOBS_PER_USER),
    per_model("h100", H100_PER_USER),
    {"per": "Queue", "resources": {GPU: TEAM}},
)


class Run:
    def __init__(self, path, seed):
        self.dice, self.path = random.Random(seed), path
        # The nodes hold less than the limits allow, so two jobs can each get a part.
        nodes = gpu_node("h1", 5), gpu_node("a1", 5, "a100")
        self.world = Queueing(*nodes, selecting(*LIMITS, enforceAt=path))
        self.sizes, self.must_end, self.binding = {}, set(), {}

    def submit(self):
        dice, name = self.dice, f"job-{len(self.world.templates)}"
        size, model = dice.randint(1, 9), dice.choice([None, None, "h100", "a100"])
        self.world.submit(
            name, size, pods=1, user=dice.choice("ab"), model=model, priority=dice.randint(0, 1)
        )
        self.sizes[name] = size
        if size <= {None: PER_USER, "h100": H100_PER_USER, "a100": 5}[model]:
            self.must_end.add(name)

    def make_pods(self):
        for name, size in self.sizes.items():
            for _ in range(self.dice.randint(0, size - len(self.world.pods(name)))):
                self.world.new_pod(self.world.templates[name], f"Job/{name}", "batch/v1")

    def admit(self):
        self.world.admit(self.dice.choice([1, 3, None, None]))

    def schedule(self):
        """The last pod's binding stays open, so that the worker's passes can come in between."""
        waiting = [pod for pod in self.world.pods() if pod.pending]
        for pod in self.dice.sample(waiting, self.dice.randint(0, len(waiting))):
            self.bind()
            if (pod := self.world.cluster.watched(pod)).pending and (node := self.world.offer(pod)):
                self.binding[pod.uid] = pod, node

    def bind(self):
        for pod, node in self.binding.values():
            if self.world.cluster.watched(pod):
                self.world.bind(pod, node)
        self.binding.clear()
        self.check()

    def fail_a_pod(self):
        if bound := [pod for pod in self.world.pods() if pod.node]:
            self.world.put(replace(self.dice.choice(bound), phase="Failed"))

    def end_whole_jobs(self):
        for name, size in list(self.sizes.items()):
            if sum(bool(pod.node) for pod in self.world.pods(name)) == size:
                self.world.finish(name)
                del self.sizes[name]

    def suspend(self):
        for job in queued_jobs(self.world.cluster, self.world.engine.config).values():
            if (
                job.reservation
                and job.reservation.gave_way_at
                and not is_running(job)
                and pods_in_the_way(job)
            ):
                self.world.delete(*job.pods)

    def reorder_limits(self):
        self.world.add(selecting(*self.dice.sample(LIMITS, len(LIMITS)), enforceAt=self.path))

    def wait(self):
        self.world.tick(self.dice.choice([1, 100]))

    def check(self):
        bound = [pod for pod in self.world.pods() if pod.node]
        assert len(bound) <= TEAM
        for user in "ab":
            own = [pod for pod in bound if pod.labels[USER] == user]
            assert len(own) <= PER_USER
            assert len({pod.owner for pod in own}) <= JOBS_PER_USER
            assert sum(pod.node == "h1" for pod in own) <= H100_PER_USER


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("seed", range(15))
def test_no_limit_is_passed_and_every_job_that_can_fit_ends(path, seed):
    run = Run(path, seed)
    steady = [
        run.make_pods,
        run.admit,
        run.admit,
        run.schedule,
        run.bind,
        run.suspend,
        run.wait,
        run.end_whole_jobs,
    ]
    for _ in range(10):
        run.submit()
        for step in run.dice.choices([*steady, run.fail_a_pod, run.reorder_limits], k=8):
            step()
    for step in run.dice.choices(steady, k=20_000):
        step()
        if not run.must_end & run.sizes.keys():
            return
    pytest.fail(f"these never end: {Counter((pod.labels['app'], pod.node) for pod in run.world.pods())}")
