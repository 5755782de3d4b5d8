"""Budgets of resource-hours, under a clock that the test sets."""

import io
from datetime import date

import pytest

from moorage.cluster.jobs import POD_GROUPS
from moorage.cluster.kinds import PODS
from moorage.features.queues.account_report import AccountReport
from moorage.features.queues.budgets.balance import SPENT, UNKNOWN, balances
from moorage.features.queues.budgets.history import QUEUE_USAGES, usage_name, usage_spec
from moorage.features.queues.budgets.periods import day_of, first_day, next_period
from moorage.features.queues.jobs import Job
from moorage.features.queues.limits import queue_limits
from moorage.features.queues.records import QUEUE_POLICIES
from moorage.features.queues.status import policy_status
from moorage.features.queues.usage import JobAccounting
from moorage.features.queues.views import USAGE_TABLE
from moorage.features.queues.votes import objection
from moorage_cli.viewing.spreadsheet import write_csv
from tests.e2e.builders import manifest
from tests.queues import PATHS, budget, per_user, selecting, training
from tests.unit.queues.queueing import Queueing, gpu_node
from tests.volcano import GPU, MODEL, pod_group, queue_policy

HOUR = 3600


def with_budget(hours=10, period="Month", **spec):
    return Queueing(gpu_node("h1"), selecting(per_user(budget=budget(hours, period)), **spec))


def all_balances(world):
    found = balances(world.cluster, world.engine.config.exempts)
    return [(limit, account, each) for limit, accounts in found.items() for account, each in accounts.items()]


def used(world, period="Month"):
    world.tick(0.001)
    return {
        account: round(each.used(period, day_of(world.now)).get(GPU, 0), 2)
        for _, account, each in all_balances(world)
    }


def save(world):
    """As the controller does. Gives the objects."""
    saved = [
        manifest(
            "moorage.dev/v1alpha1",
            "QueueUsage",
            usage_name(limit, account),
            spec=usage_spec(limit, account, each.days(day_of(world.now)), world.now),
        )
        for limit, account, each in all_balances(world)
    ]
    world.add(*saved)
    return saved


@pytest.mark.parametrize("path", PATHS)
def test_a_spent_budget_admits_no_new_job_until_the_next_period_and_cuts_none_short(path):
    world = with_budget(10, "Day", enforceAt=path)
    world.submit("long", 2)
    world.settle()
    world.tick(5 * HOUR)
    world.delete(world.pods("long")[0])
    world.new_pod(world.templates["long"], "Job/long", "batch/v1")
    for name, options in (("new", {}), ("cpu", {"gpus": 0}), ("theirs", {"user": "ben"})):
        world.submit(name, 1, **options)
    assert world.settle() == {"long": 2, "cpu": 1, "theirs": 1}
    assert world.held("new").why.reason == SPENT
    assert world.held("new").why.detail.endswith("starts again at 2031-03-11T00:00:00Z")
    world.tick(7 * HOUR)
    assert world.settle()["new"] == 1


def test_no_interval_counts_twice_however_often_it_is_saved_and_deleted_pods_count():
    world = with_budget(1000)
    world.submit("job", 3)
    world.settle()
    for _ in range(4):
        world.tick(HOUR)
        save(world)
        save(world)
    world.tick(HOUR)
    world.delete(world.pods()[0])
    world.tick(HOUR)
    world.finish("job")
    world.tick(HOUR)
    assert used(world) == {"ana": 17}
    save(world)
    world.delete(*world.cluster.all(PODS).values())
    assert used(world) == {"ana": 17}


def test_time_in_an_outage_is_made_up_under_a_policy_that_was_created_again():
    world = with_budget(1000)
    for name in ("ends", "runs"):
        world.submit(name, 1)
    world.settle()
    world.tick(HOUR)
    saved = save(world)
    world.tick(2 * HOUR)
    world.finish("ends")
    world.tick(3 * HOUR)

    later = Queueing(gpu_node("h1"))
    later.tick(world.now - later.now)
    later.add(selecting(per_user(8), per_user(budget=budget(5, "Week"))), *saved)
    for pod in world.cluster.all(PODS).values():
        later.put(pod)

    assert used(later, "Week") == {"ana": 3 + 6}


def test_hours_are_split_at_midnight_and_last_months_stay_for_the_chargeback():
    world = with_budget(1000)
    world.submit("job", 1)
    world.settle()
    world.tick((21 * 24 + 12 + 5) * HOUR)
    save(world)
    rows = list(USAGE_TABLE.rows(world.engine, world.cluster, world.now))
    assert [(row["from"][:10], round(row["usage"]["used"])) for row in rows] == [
        ("2031-04-01", 5),
        ("2031-03-01", 516),
    ]


@pytest.mark.parametrize(
    ("period", "first", "following"),
    [
        ("Day", "2032-02-29", "2032-03-01"),
        ("Week", "2032-02-23", "2032-03-01"),
        ("Month", "2032-02-01", "2032-03-01"),
    ],
)
def test_periods(period, first, following):
    sunday = date(2032, 2, 29)
    assert (str(first_day(period, sunday)), str(next_period(period, sunday))) == (first, following)


def test_a_budget_whose_history_cannot_be_read_is_unknown_and_not_unused():
    world = with_budget()
    world.submit("job", 1)
    world.tick(1, absent=(QUEUE_USAGES.name,))
    assert (world.settle(), world.held("job").why.reason) == ({}, UNKNOWN)
    world.tick(1)
    name = usage_name(queue_limits(world.cluster)[0], "ana")
    world.add(manifest("moorage.dev/v1alpha1", "QueueUsage", name, spec={"days": "many"}))
    assert (world.settle(), name in str(world.held("job"))) == ({}, True)


def test_a_budget_for_one_model_counts_only_its_nodes_and_leaves_the_others_open():
    limit = per_user(budget=budget("500m"), nodeSelector={"matchLabels": {MODEL: "h100"}})
    world = Queueing(gpu_node("h1"), gpu_node("t1", model="t4"), selecting(limit))
    for name, model in (("dear", "h100"), ("cheap", "t4")):
        world.submit(name, 1, model=model)
    world.settle()
    world.tick(HOUR)
    for name, model in (("named", "h100"), ("any", None)):
        world.submit(name, 1, model=model)
    assert (used(world), world.settle()) == ({"ana": 1}, {"dear": 1, "cheap": 1, "any": 1})


def test_a_budget_holds_the_jobs_of_volcanos_queues():
    policy = queue_policy({"per": "Queue", "budget": budget(4)})
    world = Queueing(
        gpu_node("h1"), policy, pod_group("first"), pod_group("second"), pod_group("unasked", gpus=None)
    )

    def member(name):
        return world.new_pod(training(name, gpus=2), annotations={"scheduling.k8s.io/group-name": name})

    def vote():
        second = Job.of(world.cluster.get(POD_GROUPS, "default", "second"), world.cluster)
        return objection(second, (), world.cluster, JobAccounting())

    member("first")
    assert (world.settle(), vote()) == ({"first": 1}, None)
    world.tick(2 * HOUR)
    member("first")
    member("unasked")
    assert (world.settle(), vote().reason) == ({"first": 2}, SPENT)


def test_status_has_what_is_used_and_left_and_the_next_reset():
    world = with_budget(10)
    world.submit("job", 3)
    world.settle()
    world.tick(HOUR / 2)
    save(world)
    accounts = AccountReport(world.cluster, world.engine.config, world.now)
    (entry,) = policy_status(world.cluster.all(QUEUE_POLICIES)["limits"], 0, accounts, world.now)["usage"]
    hours = [{"name": GPU, "used": "1.5", "left": "8.5", "max": "10"}]
    assert entry["budget"] == {"period": "Month", "resetsAt": "2031-04-01T00:00:00Z", "hours": hours}


@pytest.mark.parametrize(
    "label", ["007", "1e5", "2031-03", "TRUE", "mar-1", "SEPT2", "=1+1", "-x", "@a", "\t=1"]
)
def test_a_spreadsheet_takes_every_label_as_text(label):
    file = io.StringIO()
    write_csv(
        [
            {"subject": each, "usage": {"used": 1500, "of": 8000, "resource": "cpu"}}
            for each in ("marta", label)
        ],
        file,
    )
    head, plain, marked = file.getvalue().splitlines()
    assert (head, plain, marked[0]) == ("subject,usage,usage limit", "marta,1.5,8.0", "'")
