"""A job's size comes from its top owner, and it counts once."""

import pytest

from tests.e2e.builders import manifest
from tests.queues import job, per_user, selecting, training
from tests.unit.queues.queueing import Queueing, gpu_node
from tests.volcano import GPU
from tests.world import owned, workload

JOB_SET, RAY = "jobset.x-k8s.io/v1alpha2", "ray.io/v1"
CPU_ONLY, WORKER = training("big", gpus=0), training("big", gpus=2)


def replicated_job(name, replicas, pods, template):
    return {
        "name": name,
        "replicas": replicas,
        "template": {"spec": {"parallelism": pods, "template": template}},
    }


def roles(**counts):
    return {
        name: {"replicas": n, "template": WORKER if name == "Worker" else CPU_ONLY}
        for name, n in counts.items()
    }


def with_label(key, value):
    return CPU_ONLY | {"metadata": {"labels": CPU_ONLY["metadata"]["labels"] | {key: value}}}


STEPS = {"replicatedJobs": [replicated_job("prepare", 1, 1, CPU_ONLY), replicated_job("train", 2, 2, WORKER)]}
FIRST_STEP = with_label("jobset.sigs.k8s.io/replicatedjob-name", "prepare")
CLUSTER = {
    "headGroupSpec": {"template": CPU_ONLY},
    "workerGroupSpecs": [
        {"groupName": "gpu", "replicas": 9, "maxReplicas": 2, "numOfHosts": 2, "template": WORKER}
    ],
}
HEAD = with_label("ray.io/group", "headgroup")
CHILD = job("child", 1)
# Each is 8 GPUs in all: the owners, then its first pod's template, owner and the owner's API version.
JOBS = {
    "Deployment": (
        [workload("Deployment", "top", replicas=4), owned(workload("ReplicaSet", "child"), "Deployment/top")],
        (WORKER, "ReplicaSet/child", "apps/v1"),
    ),
    "a CronJob's run": (
        [owned(job("child", 4), "CronJob/top", "batch/v1")],
        (WORKER, "Job/child", "batch/v1"),
    ),
    "JobSet": (
        [manifest(JOB_SET, "JobSet", "top", spec=STEPS), owned(CHILD, "JobSet/top", JOB_SET)],
        (FIRST_STEP, "Job/child", "batch/v1"),
    ),
    "TrainJob": (
        [
            manifest("trainer.kubeflow.org/v1alpha1", "TrainJob", "top", spec={}),
            owned(
                manifest(JOB_SET, "JobSet", "set", spec=STEPS),
                "TrainJob/top",
                "trainer.kubeflow.org/v1alpha1",
            ),
            owned(CHILD, "JobSet/set", JOB_SET),
        ],
        (FIRST_STEP, "Job/child", "batch/v1"),
    ),
    "PyTorchJob": (
        [
            manifest(
                "kubeflow.org/v1",
                "PyTorchJob",
                "top",
                spec={"pytorchReplicaSpecs": roles(Master=1, Worker=4)},
            )
        ],
        (with_label("training.kubeflow.org/replica-type", "master"), "PyTorchJob/top", "kubeflow.org/v1"),
    ),
    "MPIJob": (
        [
            manifest(
                "kubeflow.org/v2beta1", "MPIJob", "top", spec={"mpiReplicaSpecs": roles(Launcher=1, Worker=4)}
            ),
            owned(CHILD, "MPIJob/top", "kubeflow.org/v2beta1"),
        ],
        (with_label("training.kubeflow.org/replica-type", "launcher"), "Job/child", "batch/v1"),
    ),
    "RayJob": (
        [
            manifest(RAY, "RayJob", "top", spec={}),
            owned(manifest(RAY, "RayCluster", "child", spec=CLUSTER), "RayJob/top", RAY),
        ],
        (HEAD, "RayCluster/child", RAY),
    ),
    "RayService": (
        [owned(manifest(RAY, "RayCluster", "child", spec=CLUSTER), "RayService/top", RAY)],
        (HEAD, "RayCluster/child", RAY),
    ),
}


def reserved(world):
    (usage,) = world.line().accounts.totals.values()
    return usage.jobs, usage.resources[GPU]


@pytest.mark.parametrize(("owners", "first_pod"), JOBS.values(), ids=JOBS)
def test_the_first_pod_reserves_the_whole_job(owners, first_pod):
    world = Queueing(gpu_node("h1"), selecting(per_user(8)), *owners)
    world.new_pod(*first_pod)
    world.submit("small", 1)
    assert (world.settle(), reserved(world)) == ({"big": 1}, (1, 8))


def test_a_ray_jobs_submitter_and_cluster_are_one_job():
    owners, head = JOBS["RayJob"]
    world = Queueing(gpu_node("h1"), selecting(per_user(maxRunningJobs=1)), *owners)
    world.new_pod(*head)
    world.settle()
    world.add(owned(job("submitter", 1), "RayJob/top", RAY))
    world.new_pod(CPU_ONLY, "Job/submitter", "batch/v1")
    assert world.settle() == {"big": 2}


def test_a_driver_and_the_pods_that_it_owns_are_one_job():
    world = Queueing(gpu_node("h1"), selecting(per_user(maxRunningJobs=1)))
    driver = world.new_pod(CPU_ONLY, uid="Pod/pod-0000")
    world.settle()
    world.new_pod(WORKER, f"Pod/{driver.name}", "v1")
    world.new_pod(training("other"))
    assert world.settle() == {"big": 2}


def test_a_labelled_group_of_bare_pods_has_its_stated_size():
    world = Queueing(gpu_node("h1"), selecting(per_user(8)))
    labels = WORKER["metadata"]["labels"] | {"kueue.x-k8s.io/pod-group-name": "group"}
    world.new_pod(WORKER, labels=labels, annotations={"kueue.x-k8s.io/pod-group-total-count": "4"})
    assert (world.settle(), reserved(world)) == ({"big": 1}, (1, 8))


def test_an_owner_of_an_unknown_kind_keeps_its_admission_through_a_short_gap():
    world = Queueing(gpu_node("h1"), selecting(per_user(2)))
    pod = world.new_pod(WORKER, "Workflow/top", "example.com/v1")
    world.submit("next", 1)
    world.settle()
    world.delete(pod)
    assert world.settle() == {}
    world.tick(10)
    assert world.settle() == {"next": 1}


@pytest.mark.parametrize(
    "change",
    [{"spec": {"suspend": True}}, {"status": {"conditions": [{"type": "Failed", "status": "True"}]}}],
)
@pytest.mark.parametrize("kind", ["JobSet", "a CronJob's run"])
def test_a_job_that_failed_or_was_suspended_frees_its_share(kind, change):
    owners, first_pod = JOBS[kind]
    world = Queueing(gpu_node("h1"), selecting(per_user(8)), *owners)
    pod = world.new_pod(*first_pod)
    world.submit("next", 1)
    world.settle()
    world.delete(pod)
    assert world.settle() == {}
    world.add(owners[0] | {key: owners[0].get(key, {}) | value for key, value in change.items()})
    assert world.settle() == {"next": 1}
