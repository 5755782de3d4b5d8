"""The admission of plain jobs, on both paths."""

import pytest
from msgspec.structs import replace

from moorage.features.queues.admission.line import GAVE_WAY
from moorage.features.queues.admission.turn import BEHIND
from moorage.features.queues.admission.vote import awaits_its_turn
from moorage.features.queues.limits import NEVER_FITS
from moorage.features.registry import FEATURES, reduce_manifest
from tests.queues import PATHS, per_model, per_user, selecting, training
from tests.unit.queues.queueing import Queueing, gpu_node
from tests.volcano import GPU, USER, pod_group


@pytest.fixture(params=PATHS)
def limited(request):
    def build(*limits, nodes=None, **spec):
        nodes = [gpu_node("h1")] if nodes is None else nodes
        return Queueing(*nodes, selecting(*limits, enforceAt=request.param, **spec))

    return build


def test_two_jobs_of_six_under_a_limit_of_eight_run_one_after_the_other(limited):
    world = limited(per_user(8))
    for name, user in (("first", "ana"), ("second", "ana"), ("other", "ben")):
        world.submit(name, 6, user=user, pods=1)
    assert world.settle() == {"first": 1, "other": 1}
    for name in ("second", "first") * 5:
        world.new_pod(world.templates[name], f"Job/{name}", "batch/v1")
    assert world.settle() == {"first": 6, "other": 1}
    world.finish("first")
    assert world.settle() == {"second": 6, "other": 1}


@pytest.mark.parametrize("lost", [1, 6])
def test_a_job_keeps_its_admission_while_failed_pods_are_replaced(limited, lost):
    world = limited(per_user(6))
    world.submit("first", 6)
    world.submit("urgent", 1, priority=0)
    world.settle()
    for pod in world.pods("first")[:lost]:
        world.put(replace(pod, phase="Failed"))
    world.settle()
    world.tick(3600)
    assert "urgent" not in world.settle()
    for _ in range(lost):
        world.new_pod(world.templates["first"], "Job/first", "batch/v1")
    assert world.settle() == {"first": 6}


def test_a_replacement_waits_for_a_terminating_pod_only_at_the_limit(limited):
    world = limited(per_user(2))
    world.submit("job", 2)
    world.settle()
    leaving = world.put(replace(world.pods()[0], deleting=True))
    new = world.new_pod(world.templates["job"], "Job/job", "batch/v1")
    assert world.settle() == {"job": 2}
    world.delete(leaving)
    world.settle()
    assert world.cluster.watched(new).node


def test_jobs_start_by_priority_and_age_and_small_ones_do_not_pass_a_large_one(limited):
    world = limited(per_user(8))
    world.submit("running", 4)
    world.settle()
    for name, size, priority in (("huge", 9, 0), ("large", 8, 0), ("small", 1, 0), ("urgent", 6, 5)):
        world.submit(name, size, priority=priority)
    assert world.settle() == {"running": 4}
    assert [world.held(name).place for name in ("huge", "urgent", "large", "small")] == [0, 1, 2, 3]
    assert (world.held("huge").why.reason, world.held("small").why.reason) == (NEVER_FITS, BEHIND)
    for ended, started in (("running", {"urgent": 6}), ("urgent", {"large": 8}), ("large", {"small": 1})):
        world.finish(ended)
        assert world.settle() == started


def test_a_user_at_their_own_limit_does_not_hold_up_their_team(limited):
    world = limited({"per": "Queue", "resources": {GPU: 8}}, per_user(4))
    for name, user in (("first", "ana"), ("second", "ana"), ("theirs", "ben")):
        world.submit(name, 4, user=user)
    assert world.settle() == {"first": 4, "theirs": 4}


def test_a_job_near_its_end_leaves_room_and_one_that_grows_stops_at_the_limit(limited):
    world = limited(per_user(8))
    world.submit("job", 6)
    world.submit("next", 4)
    world.settle()
    world.delete(*world.pods("job")[:2])
    world.edit_job("job", replicas=4)
    assert world.settle() == {"job": 4, "next": 4}
    world.edit_job("job", replicas=6)
    world.new_pod(world.templates["job"], "Job/job", "batch/v1")
    assert world.settle() == {"job": 4, "next": 4}
    world.finish("next")
    assert world.settle() == {"job": 5}


def test_editing_a_running_pod_frees_nothing(limited):
    world = limited(per_user(2))
    world.submit("job", 2)
    world.settle()
    for pod in world.pods():
        world.put(replace(pod, labels={"app": "job", USER: "ben"}, owner=None))
    world.edit_job("job", roles=())
    world.submit("next", 1)
    assert world.settle() == {"job": 2}


def test_a_job_that_is_half_placed_when_redis_is_lost_is_finished_first(limited):
    world = limited(per_user(8))
    world.submit("half", 6)
    world.admit()
    world.bind(world.pods()[0], world.offer(world.pods()[0]))
    world.submit("urgent", 6, priority=9)
    world.lose_redis()
    assert world.settle() == {"half": 6}


def test_limits_per_model_hold_and_a_job_that_names_none_gets_one(limited):
    nodes = [gpu_node("a1", model="a100"), gpu_node("h1")]
    world = limited(per_model("h100", 8), per_model("a100", 8), nodes=nodes)
    for name, model in (("named", "h100"), ("any", None), ("waits", None)):
        world.submit(name, 6, model=model)
    world.settle()
    placed = {(pod.labels["app"], pod.node) for pod in world.pods()}
    assert placed == {("named", "h1"), ("any", "a1"), ("waits", "")}


def test_a_job_takes_unlimited_nodes_first_unless_they_have_no_room(limited):
    world = limited(per_model("h100", 8), nodes=[gpu_node("h1"), gpu_node("t1", 4, "t4")])
    for name in ("first", "second"):
        world.submit(name, 4)
        world.settle()
    assert {(pod.labels["app"], pod.node) for pod in world.pods()} == {("first", "t1"), ("second", "h1")}


def test_a_job_is_admitted_for_nodes_that_an_autoscaler_has_yet_to_add(limited):
    world = limited(per_model("h100", 8), nodes=[])
    for name in ("first", "second"):
        world.submit(name, 6, model="h100")
    world.settle()
    world.add(gpu_node("h1"))
    assert world.settle() == {"first": 6}


def test_a_job_that_finds_no_nodes_gives_way_only_when_another_waits():
    world = Queueing(gpu_node("h1"), selecting(per_user(8)))
    world.submit("stuck", 6, model="none", priority=9)
    world.settle()
    world.tick(3600)
    assert (world.settle(), world.held("stuck")) == ({}, None)
    world.submit("next", 6)
    assert (world.settle(), world.held("stuck")) == ({"next": 6}, GAVE_WAY)
    world.tick(60)
    world.finish("next")
    assert (world.settle(), world.held("stuck")) == ({}, None)


def test_volcanos_jobs_are_in_the_same_accounts_and_the_same_line(limited):
    world = limited(per_user(8))
    world.submit("plain", 6)
    world.tick(1)
    gang = pod_group("gang", members=6, gpus=6, labels={"workload": "training", USER: "ana"})
    world.add(gang, pod_group("unrelated", gpus=64))
    world.submit("later", 3)

    def vote(manifest):
        return awaits_its_turn(reduce_manifest(manifest)[2], world.cluster)

    assert world.settle() == {"plain": 6}
    assert ("allows example.com/user ana 8" in str(vote(gang)), vote(pod_group("unrelated"))) == (True, None)
    world.finish("plain")
    assert (world.settle(), vote(gang)) == ({}, None)
    for _ in range(6):
        world.new_pod(training("gang"), annotations={"scheduling.k8s.io/group-name": "gang"})
    assert world.settle() == {"gang": 6}


def test_exempt_pods_and_daemons_are_neither_held_nor_counted(limited):
    world = limited({"per": "Queue", "maxRunningJobs": 1})
    system = world.new_pod(training("system"), namespace="kube-system")
    world.put(replace(system, gates=()))
    world.new_pod(training("daemon"), "DaemonSet/agent")
    world.submit("job", 1)
    assert world.settle() == {"system": 1, "daemon": 1, "job": 1}


def test_audit_holds_nothing_and_says_what_it_would_hold(limited):
    world = limited(per_user(8), mode="Audit")
    for name in ("first", "second"):
        world.submit(name, 6)
    assert world.settle() == {"first": 6, "second": 6}
    line = world.line()
    (why,) = line.accounts.audit(list(line.decisions.values())[-1].job)
    assert "6 is taken, and the job needs 6 more" in why.detail


def test_an_invalid_policy_holds_its_own_pods_with_the_cause(limited):
    world = limited({"per": "Label", "resources": {GPU: 8}})
    world.submit("job", 1)
    assert (world.settle(), "needs a label" in str(world.held("job"))) == ({}, True)


def test_explain_names_the_limit_who_uses_it_and_the_place_in_line(limited):
    world = limited(per_user(8))
    for name in ("first", "second", "third"):
        world.submit(name, 6)
    world.settle()
    for key in ("default/third", world.pods("third")[0].key):
        found = FEATURES.explain(key, world.engine, world.cluster, world.now)
        assert found.verdict == "held"
        assert "allows example.com/user ana 8 of nvidia.com/gpu; 6 is taken" in found.summary
        assert found.summary.endswith("It is number 2 in line.")
        assert found.notes == [
            "limits[0] of QueuePolicy limits is in use by Job default/first with 6 of nvidia.com/gpu.",
            "Ahead of it in line: Job default/second.",
        ]
