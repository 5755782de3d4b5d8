import pytest
from msgspec.structs import replace

from moorage.cluster.jobs import POD_GROUPS
from moorage.cluster.kinds import SOURCE, SOURCE_KEY
from moorage.cluster.source import SourceStatus
from moorage.features.queues.jobs import Job
from moorage.features.queues.limits import CLASS_IS_FULL, TOO_MANY_JOBS, TOO_MUCH
from moorage.features.queues.records import ADMISSIONS, Admission
from moorage.features.queues.usage import JobAccounting
from moorage.features.queues.votes import broken_limit, exhausted, must_give_way, objection
from moorage.features.registry import reduce_manifest
from moorage.framework.holds import Obstacle, open_holds
from tests.volcano import GPU, MODEL, USER, class_limit, member, pod_group, queue_policy
from tests.world import World, node, reasons

FIRST_LIMIT = frozenset({"limits/0"})
TWO_JOBS = {"per": "Queue", "maxRunningJobs": 2}
FOUR_GPUS = {"per": "Queue", "resources": {GPU: 4}}


def record(made):
    return reduce_manifest(made)[2]


def gpu_node(name, model):
    return node(name, **{MODEL: model}) | {"status": {"allocatable": {GPU: 8}}}


class Queues(World):
    def __init__(self, *limits, nodes=("h100", "a100"), **spec):
        super().__init__(*(gpu_node(model, model) for model in nodes), queue_policy(*limits, **spec))

    def start(self, name, *, on="h100", gpus=1, status=None, **group):
        self.add(
            pod_group(name, gpus=gpus, phase="Running", **group),
            member(name, on=on, gpus=gpus, status=status),
        )

    def admit(self, name, **group):
        made = record(pod_group(name, **group))
        self.cluster.put(ADMISSIONS, made.key, Admission(1, made, 30, 300, FIRST_LIMIT))

    def vote(self, name="new", **group):
        job = Job.of(record(pod_group(name, **group)), self.cluster)
        found = objection(job, open_holds(self.cluster), self.cluster, JobAccounting(enqueued_for=300))
        return found and found.reason

    def at(self, moment):
        self.cluster.put(SOURCE, SOURCE_KEY, SourceStatus("open", moment, live=True, at=moment))

    def submit(self, name, members=1, gpus=1):
        """A job without minResources, as Volcano enqueues it unasked. Returns its pods."""
        pods = [member(name, number, gpus=gpus) for number in range(members)]
        self.add(pod_group(name, members=members, gpus=None, phase="Inqueue"), *pods)
        return [record(each) for each in pods]


def test_running_and_admitted_jobs_count_together():
    queues = Queues(TWO_JOBS)
    queues.start("running")
    assert queues.vote() is None
    queues.admit("admitted")
    assert (queues.vote(), queues.vote("admitted"), queues.vote(queue="other")) == (TOO_MANY_JOBS, None, None)


def test_a_finished_job_does_not_count_whatever_its_phase_says():
    queues = Queues(TWO_JOBS)
    queues.start("running")
    queues.start("done", status={"phase": "Succeeded"})
    assert queues.vote() is None


def test_resources_count_bound_pods_and_what_admitted_jobs_will_need():
    queues = Queues(FOUR_GPUS)
    queues.start("running", gpus=1)
    queues.admit("admitted", gpus=2)
    assert (queues.vote(gpus=1), queues.vote(gpus=2), queues.vote(gpus=0)) == (None, TOO_MUCH, None)


def test_each_label_value_has_its_own_account():
    queues = Queues({"per": "Label", "label": USER, "maxRunningJobs": 1})
    queues.add(pod_group("running", phase="Running"), member("running", on="h100", **{USER: "a"}))
    votes = [queues.vote(labels=labels) for labels in ({USER: "a"}, {USER: "b"}, {})]
    assert votes == [TOO_MANY_JOBS, None, None]


def test_a_namespace_has_one_account_across_the_policys_queues():
    queues = Queues({"per": "Namespace", "maxRunningJobs": 1}, queues=["research", "batch"])
    queues.start("running")
    assert queues.vote(queue="batch") == TOO_MANY_JOBS


ENDINGS = {
    "not yet enqueued, in time": ("Pending", 29, False),
    "never enqueued": ("Pending", 30, True),
    "enqueued, in time": ("Inqueue", 299, False),
    "enqueued, but never started": ("Inqueue", 301, True),
    "completed": ("Completed", 0, True),
}


@pytest.mark.parametrize(("phase", "moment", "over"), ENDINGS.values(), ids=ENDINGS.keys())
def test_when_an_admission_ends(phase, moment, over):
    queues = Queues({"maxRunningJobs": 1})
    made = pod_group("admitted", phase=phase)
    made["metadata"]["creationTimestamp"] = "1970-01-01T00:00:01Z"
    queues.add(made)
    queues.admit("admitted")
    queues.at(moment + 0.01)
    assert (queues.vote() is None) == over


def test_an_admission_ends_with_its_deleted_podgroup():
    queues, made = Queues({"maxRunningJobs": 1}), pod_group("admitted")
    made["metadata"]["uid"] = "first"
    queues.add(made)
    queues.cluster.put(ADMISSIONS, "default/admitted", Admission(1, record(made), 30, 300, FIRST_LIMIT))
    assert queues.vote() == TOO_MANY_JOBS
    queues.cluster.put(POD_GROUPS, "default/admitted", None)
    assert queues.vote() is None


def test_jobs_that_were_never_voted_on_are_limited_at_placement_by_their_holds():
    queues = Queues(TWO_JOBS)
    jobs = [queues.submit(name, members=2) for name in ("one", "two", "three")]
    assert [[bool(queues.filter(each).nodes) for each in pods] for pods in jobs] == [
        [True] * 2,
        [True] * 2,
        [False] * 2,
    ]


def test_a_gang_that_a_limit_would_cut_short_is_stopped_at_its_first_pod():
    queues = Queues(FOUR_GPUS)
    queues.start("running")
    assert reasons(queues.filter(queues.submit("large", members=2, gpus=2)[0])) == {TOO_MUCH}
    assert all(queues.filter(each).nodes for each in queues.submit("fits", members=3))


def test_pods_beyond_a_running_jobs_minimum_are_limited_too():
    queues = Queues(FOUR_GPUS)
    queues.start("elastic", gpus=3)
    assert queues.fits(record(member("elastic", 1, gpus=1)))
    assert not queues.fits(record(member("elastic", 1, gpus=2)))


def test_a_class_quota_closes_only_its_own_nodes():
    queues = Queues(class_limit("h100", 2))
    queues.start("elsewhere", on="a100", gpus=8)
    first, second = queues.submit("one", gpus=2) + queues.submit("two")
    assert queues.filter(first, {"h100"}).nodes == {"h100"}
    assert queues.fits(second) == {"a100"}
    assert reasons(queues.filter(second, {"h100"})) == {CLASS_IS_FULL}


def test_a_gang_that_can_run_only_in_a_class_is_checked_against_it_whole():
    for nodes, expected in ((["h100"], set()), (["h100", "a100"], {"h100", "a100"})):
        queues = Queues(class_limit("h100", 2), nodes=nodes)
        assert queues.fits(queues.submit("gang", members=3)[0]) == expected


def test_a_pod_whose_podgroup_is_unseen_never_passes():
    assert Queues(TWO_JOBS).filter(record(member("unknown"))).obstacle is Obstacle.UNSEEN


def test_an_invalid_policy_holds_only_its_own_queues():
    queues = Queues({"per": "Label", "maxRunningJobs": 1})
    assert (queues.vote(), queues.vote(queue="other")) == ("the queue's policy is invalid", None)


def test_audit_holds_nothing():
    queues = Queues({"maxRunningJobs": 0}, mode="Audit")
    (waiting,) = queues.submit("job")
    assert (queues.vote(), queues.attempt(waiting).concerned) == (None, False)
    assert not queues.engine.audits(waiting, queues.cluster)["queues-audit"].filter({"h100"}).nodes


def test_a_job_is_ready_unless_its_tentative_placements_pass_a_limit():
    queues = Queues(class_limit("h100", 1))
    pods, job = queues.submit("gang", members=2), Job.find("default/gang", queues.cluster)

    def broken(*nodes):
        tentative = [replace(each, node=name) for each, name in zip(pods, nodes, strict=True)]
        return broken_limit(job, tentative, (), queues.cluster) is not None

    assert (broken("h100", "a100"), broken("h100", "h100")) == (False, True)


def test_a_queue_is_overused_only_by_bound_pods_and_only_if_no_waiting_pod_could_run():
    queues = Queues(FOUR_GPUS | {"maxRunningJobs": 1})
    queues.start("running", gpus=3)
    queues.admit("admitted", gpus=1)
    assert not exhausted("research", queues.cluster)
    queues.start("admitted", gpus=1)
    queues.submit("wants-a-gpu")
    assert exhausted("research", queues.cluster) == GPU
    queues.submit("needs-none", gpus=0)
    assert not exhausted("research", queues.cluster)


def test_a_waiting_pod_of_an_exempt_namespace_keeps_its_queue_in_play():
    queues = Queues(FOUR_GPUS)
    queues.start("running", gpus=4)
    queues.submit("repair")
    assert (exhausted("research", queues.cluster), exhausted("research", queues.cluster, {"default"})) == (
        GPU,
        "",
    )


def test_an_admission_does_not_cover_a_limit_that_the_jobs_pods_bring_it_under():
    queues = Queues(TWO_JOBS, {"per": "Label", "label": USER, "maxRunningJobs": 1})
    pods = [member(name, **{USER: "a"}) for name in ("one", "two")]
    for name in ("one", "two"):
        queues.add(pod_group(name, phase="Inqueue"))
        queues.admit(name)
    queues.add(*pods)
    assert [bool(queues.filter(record(each)).nodes) for each in pods] == [True, False]


def test_a_job_that_another_plugin_refuses_gives_way_while_another_wants_its_place():
    queues = Queues({"maxRunningJobs": 1})
    queues.add(pod_group("refused"))
    queues.admit("refused")

    def gives_way():
        return must_give_way(Job.find("default/refused", queues.cluster), (), queues.cluster, JobAccounting())

    queues.at(30)
    assert not gives_way()
    queues.add(pod_group("next"))
    assert gives_way()


def test_pods_count_until_they_have_gone_though_their_podgroup_went_first():
    queues = Queues(FOUR_GPUS)
    queues.start("deleted", gpus=4)
    queues.cluster.put(POD_GROUPS, "default/deleted", None)
    assert queues.vote() == TOO_MUCH
