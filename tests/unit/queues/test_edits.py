"""Policies and jobs that change, or meet other policies, while jobs wait or run."""

import pytest
from msgspec.structs import replace

from moorage.cluster.kinds import PODS
from moorage.features.queues.admission.line import GAVE_WAY
from moorage.features.queues.admission.vote import awaits_its_turn
from moorage.features.registry import reduce_manifest
from tests.e2e.builders import spread_policy
from tests.queues import PATHS, budget, job, per_model, per_user, selecting, training
from tests.unit.queues.queueing import Queueing, gpu_node
from tests.unit.queues.test_budgets import HOUR, save, used
from tests.unit.queues.test_owners import CPU_ONLY, HEAD, JOBS, RAY, WORKER
from tests.volcano import MODEL, pod_group
from tests.world import owned, workload

on_both_paths = pytest.mark.parametrize("path", PATHS)
UNSELECTED = CPU_ONLY | {"metadata": {"labels": {"app": "other"}}}


def replicas(world, name, count, **options):
    world.add(workload("StatefulSet", name, replicas=count))
    return [world.new_pod(training(name, **options), f"StatefulSet/{name}") for _ in range(count)]


@on_both_paths
def test_a_job_that_keeps_pods_as_it_gives_way_does_not_wait_behind_the_job_that_they_block(path):
    world = Queueing(gpu_node("h1", 4), selecting(per_user(8), enforceAt=path))
    replicas(world, "first", 6)
    world.submit("next", 6)
    world.settle()
    world.tick(300)
    assert (world.settle(), world.held("first")) == ({"first": 4}, GAVE_WAY)
    world.add(gpu_node("h2"))
    world.tick(60)
    assert world.settle() == {"first": 6}


def test_jobs_that_waited_for_nodes_under_audit_get_in_line_once_it_is_enforced():
    world = Queueing(gpu_node("h1", 0), selecting(per_user(8), mode="Audit"))
    for name in "abc":
        world.submit(name, 6)
    world.settle()
    world.add(selecting(per_user(8)), gpu_node("h2"))
    assert world.fits(world.pods()[0]) == set()
    assert world.settle() == {"a": 6}


def test_the_extender_goes_on_holding_pods_that_are_older_than_their_policys_gate():
    world = Queueing(gpu_node("h1"), selecting(per_user(8)))
    for name in "abc":
        world.submit(name, 6)
    world.settle()
    world.add(selecting(per_user(8), enforceAt="Admission"))
    assert world.settle() == {"a": 6}
    world.finish("a")
    assert world.settle() == {"b": 6}


def test_the_vote_holds_the_jobs_of_a_named_queue_whose_pods_have_no_gate():
    groups = [pod_group(name, members=6, gpus=6) for name in "abc"]
    policy = selecting({"resources": {"nvidia.com/gpu": 8}}, queues=["research"], enforceAt="Admission")
    world = Queueing(gpu_node("h1"), policy, *groups)
    for name in "abc" * 6:
        pod = world.new_pod(
            training(name), labels={"app": name}, annotations={"scheduling.k8s.io/group-name": name}
        )
        world.put(replace(pod, gates=()))
    world.admit()
    assert [awaits_its_turn(reduce_manifest(each)[2], world.cluster) is None for each in groups] == [
        True,
        False,
        False,
    ]


@on_both_paths
def test_a_spread_policy_yields_to_the_model_that_a_job_was_admitted_for(path):
    groups = ({"name": each, "nodeSelector": {"matchLabels": {MODEL: each}}} for each in ("h100", "a100"))
    policies = (
        selecting(per_model("h100", 8), enforceAt=path),
        spread_policy(*groups, app="job", enforceAt=path),
    )
    world = Queueing(gpu_node("h1"), gpu_node("a1", model="a100"), *policies)
    world.submit("job", 4)
    assert world.settle() == {"job": 4}


@on_both_paths
def test_a_job_with_a_role_that_is_not_selected_counts_as_started(path):
    world = Queueing(gpu_node("h1", 8), selecting(per_user(8), enforceAt=path), *JOBS["RayJob"][0])
    world.add(owned(job("submitter", 1), "RayJob/top", RAY))
    world.new_pod(UNSELECTED, "Job/submitter", "batch/v1")
    worker = WORKER | {"metadata": {"labels": WORKER["metadata"]["labels"] | {"ray.io/group": "gpu"}}}
    for template in (HEAD, *[worker] * 4):
        world.new_pod(template, "RayCluster/child", RAY)
    world.settle()
    world.admit()
    assert [each.reservation.has_started for each in world.line().decisions.values()] == [True]


@on_both_paths
def test_a_workload_that_rolls_out_of_the_selector_frees_its_share(path):
    world = Queueing(gpu_node("h1"), selecting(per_user(8), enforceAt=path))
    old = replicas(world, "rolled", 6)
    world.submit("next", 6)
    world.settle()
    world.delete(*old)
    world.new_pod(UNSELECTED, "StatefulSet/rolled")
    assert world.settle() == {"other": 1, "next": 6}


@on_both_paths
def test_small_jobs_do_not_starve_a_job_that_grows(path):
    world = Queueing(gpu_node("h1"), selecting(per_user(8), enforceAt=path))
    replicas(world, "grows", 1, gpus=4)
    for name in "abcd":
        world.submit(name, 1)
    world.settle()
    world.new_pod(training("grows", gpus=4), "StatefulSet/grows")
    for name in "abcd":
        world.submit(f"after-{name}", 1)
        world.finish(name)
        found = world.settle()
    assert found == {"grows": 2}


@on_both_paths
def test_reordering_limits_keeps_a_reservation(path):
    limits = per_model("h100", 8), per_model("a100", 8)
    world = Queueing(gpu_node("h1"), selecting(*limits, enforceAt=path))
    for name in ("first", "second"):
        world.submit(name, 6, model="h100")
    world.settle()
    world.delete(*world.pods("first"))
    world.add(selecting(*reversed(limits), enforceAt=path))
    assert world.settle() == {}


def test_after_redis_is_lost_a_partly_placed_job_gives_way_and_one_with_a_late_replacement_does_not():
    for has_run, expected in ((False, GAVE_WAY), (True, None)):
        world = Queueing(gpu_node("h1", 4), selecting(per_user(8)))
        world.submit("job", 5, pods=4 if has_run else 5)
        world.settle()
        world.tick(60)
        if has_run:
            world.new_pod(world.templates["job"], "Job/job", "batch/v1")
        world.submit("next", 6)
        world.lose_redis()
        world.settle()
        world.tick(300)
        world.settle()
        assert world.held("job") == expected


def test_a_spent_budget_lets_a_job_go_on_that_was_between_pods_when_redis_was_lost():
    world = Queueing(gpu_node("h1"), selecting(per_user(budget=budget(0))))
    world.submit("job", 1)
    assert world.settle() == {}
    world.edit_job("job", has_succeeded_pods=True)
    assert world.settle() == {"job": 1}


def test_finished_pods_that_lack_their_jobs_label_are_not_charged_again_after_a_restart():
    policy = selecting(per_user(budget=budget(1000)))
    world = Queueing(gpu_node("h1"), policy, job("job", 2))
    for user in ("ana", None):
        world.new_pod(training("job", user=user), "Job/job", "batch/v1")
    world.settle()
    world.tick(5 * HOUR)
    world.finish("job")
    world.tick(1)
    restarted = Queueing(gpu_node("h1"), policy, *save(world))
    restarted.tick(6 * HOUR)
    for pod in world.cluster.all(PODS).values():
        restarted.put(pod)
    assert used(restarted) == {"ana": 10}


def test_a_hand_made_pod_group_is_one_job_whatever_its_name():
    groups = [pod_group(f"podgroup-{each}", members=6, gpus=6) for each in "ab"]
    world = Queueing(gpu_node("h1"), selecting(per_user(8)), *groups)
    for name in "ab" * 6:
        world.new_pod(training(name), annotations={"scheduling.k8s.io/group-name": f"podgroup-{name}"})
    assert world.settle() == {"a": 6}
