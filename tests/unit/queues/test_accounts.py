"""A job's owner cannot lift a limit, or block others, by leaving out or editing what names its account."""

import pytest

from moorage.cluster.jobs import POD_GROUPS
from moorage.cluster.kinds import PODS
from moorage.features.queues.limits import TOO_MANY_JOBS, TOO_MUCH
from moorage.features.queues.records import STARTED_JOBS
from moorage.features.queues.started_jobs import unrecorded
from tests.unit.queues.test_limits import FOUR_GPUS, Queues, record
from tests.volcano import GPU, USER, member, pod_group
from tests.world import reasons

FOUR_EACH = {"per": "Label", "label": USER, "resources": {GPU: 4}}
ANN = {USER: "ann"}


@pytest.mark.parametrize("labels", [{}, {USER: ""}])
def test_jobs_without_the_label_share_one_account_per_namespace(labels):
    queues = Queues(FOUR_EACH)
    (huge,) = queues.submit("huge", gpus=40)
    assert reasons(queues.filter(huge)) == {TOO_MUCH}
    queues.start("running", gpus=4, labels=labels)
    assert (queues.vote(), queues.vote(labels={USER: "default"})) == (TOO_MUCH, None)

    elsewhere = [pod_group("other", phase="Inqueue"), member("other")]
    for each in elsewhere:
        each["metadata"]["namespace"] = "shop"
    queues.add(*elsewhere)
    assert queues.fits(record(elsewhere[1]))


def running(**labels):
    return member("job", on="h100", gpus=4, **labels)


def group(**options):
    return pod_group("job", phase="Running", **options)


def in_job(made, name):
    made["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": name} if name else {}
    return made


EDITS = {
    "the pod loses its label": [running()],
    "the pod gets another": [running(**{USER: "bob"})],
    "the PodGroup gets one": [group(labels={USER: "bob"})],
    "a pod with another joins": [member("job", 1, **{USER: "abe"})],
    "the PodGroup moves to another queue": [group(queue="other")],
    "the pod leaves its PodGroup": [in_job(running(**ANN), "")],
    "the pod joins another PodGroup": [pod_group("free", queue="other"), in_job(running(**ANN), "free")],
}


@pytest.mark.parametrize("edits", EDITS.values(), ids=EDITS.keys())
def test_a_running_job_stays_on_its_account_until_its_pods_end(edits):
    queues = Queues(FOUR_EACH)
    queues.add(group(), running(**ANN), *edits)
    assert (queues.vote(labels=ANN), queues.vote(labels={USER: "bob"})) == (TOO_MUCH, None)
    queues.add(running(**ANN) | {"status": {"phase": "Succeeded"}})
    assert queues.vote(labels=ANN) is None


@pytest.mark.parametrize("edits", EDITS.values(), ids=EDITS.keys())
def test_a_worker_that_starts_after_the_edit_follows_the_record(edits):
    watcher, worker = Queues(FOUR_EACH), Queues(FOUR_EACH)
    watcher.add(group(), running(**ANN), *edits)
    (job,) = unrecorded(watcher.cluster, 1)
    worker.add(
        *{
            (each["kind"], each["metadata"]["name"]): each for each in (group(), running(**ANN), *edits)
        }.values()
    )
    worker.vote()
    worker.cluster.put(STARTED_JOBS, job.group.key, job)
    assert (worker.vote(labels=ANN), worker.vote(labels={USER: "bob"})) == (TOO_MUCH, None)
    assert (unrecorded(worker.cluster, 2), job.is_over(worker.cluster, 0)) == ([], False)
    worker.cluster.put(PODS, "default/job-0", None)
    assert job.is_over(worker.cluster, 0)


def test_a_podgroup_that_is_made_again_leaves_the_old_pods_on_their_account():
    queues = Queues(FOUR_EACH)
    queues.add(group(labels=ANN), running())
    queues.cluster.put(POD_GROUPS, "default/job", None)
    queues.add(group(labels={USER: "bob"}))
    assert queues.vote(labels=ANN) == TOO_MUCH


@pytest.mark.parametrize("edited", [running(), in_job(running(**ANN), "")], ids=["label", "PodGroup"])
def test_a_pod_is_charged_as_it_was_filtered(edited):
    queues = Queues(FOUR_EACH)
    queues.add(group(), waiting := member("job", gpus=4, **ANN))
    assert queues.filter(record(waiting)).nodes
    queues.add(edited)
    assert queues.vote(labels=ANN) == TOO_MUCH


def test_a_job_that_moves_into_a_limited_queue_gets_no_more_pods_until_its_old_ones_end():
    queues = Queues(FOUR_GPUS)
    queues.add(group(queue="other"), running(), group(), more := member("job", 1))
    assert "other queue limits" in reasons(queues.filter(record(more))).pop()
    queues.cluster.put(PODS, "default/job-0", None)
    assert queues.fits(record(more))


def test_an_admission_does_not_follow_a_job_to_another_account():
    queues = Queues({"per": "Label", "label": USER, "maxRunningJobs": 1})
    queues.start("running", labels=ANN)
    queues.admit("job", labels={USER: "bob"})
    queues.add(pod_group("job", phase="Inqueue", labels=ANN), waiting := member("job"))
    assert reasons(queues.filter(record(waiting))) == {TOO_MANY_JOBS}


@pytest.mark.parametrize("begin", [Queues.start, Queues.admit])
def test_raising_a_jobs_minimum_after_the_check_reserves_no_more(begin):
    queues = Queues(FOUR_GPUS)
    begin(queues, "job", gpus=1)
    queues.add(pod_group("job", members=100, gpus=1000, phase="Inqueue"))
    assert (queues.vote(gpus=3), queues.vote(gpus=4)) == (None, TOO_MUCH)


UNCHECKED = {
    "it says that it runs": [pod_group("job", members=2, gpus=1000, phase="Running")],
    "Volcano enqueued it unasked": [pod_group("job", members=2, gpus=1000, phase="Inqueue")],
    "its pod names a node": [pod_group("job", members=2, gpus=1000), member("job", on="h100", gpus=0)],
}


@pytest.mark.parametrize("job", UNCHECKED.values(), ids=UNCHECKED.keys())
def test_a_minimum_that_can_never_be_granted_reserves_nothing(job):
    queues = Queues(FOUR_GPUS)
    queues.add(*job)
    assert (queues.vote(gpus=4), queues.vote(gpus=5)) == (None, TOO_MUCH)
    assert queues.fits(*queues.submit("next", gpus=4))


def test_a_minimum_above_one_limit_reserves_nothing_under_another():
    queues = Queues({"per": "Queue", "resources": {GPU: 8}}, FOUR_EACH)
    queues.add(pod_group("job", gpus=8, phase="Running", labels=ANN))
    assert queues.vote(gpus=4, labels={USER: "bob"}) is None
