"""The auditor can fail, on each of its counts."""

import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest

from moorage_cli.waiting import wait_until
from tests.chaos.audit.limits import breaches
from tests.chaos.audit.placement import unplaced
from tests.chaos.audit.queues import history_errors
from tests.chaos.audit.replicas import differences, leftover_holds
from tests.chaos.rig.scheduler import kube_scheduler
from tests.chaos.trial import Trial
from tests.e2e.builders import pod
from tests.opt_in import only_under
from tests.unit.topology.builders import fixed, pod_spec

pytestmark = only_under("test-auditor")


@pytest.fixture
async def trial(rig):
    trial = Trial(rig, 0)
    yield trial
    await trial.burst.clear()


async def test_every_limit_is_passed_under_a_scheduler_without_moorage(rig, trial):
    trial.burst.schedulers, trial.burst.storage_classes = ["heedless"], ["named"]
    await trial.burst.begin()
    await trial.burst.second_wave()

    async def waiting_apps():
        found = {line.removeprefix("default/").partition("-")[0] for line in unplaced(await trial.listing())}
        return found == {
            "batch",
            "queued",
            "gated",
            "capped",
            "api",
            "web",
            "solver",
            "pinned",
            "train",
            "db",
            "encoder",
            "powered",
        }

    await wait_until(waiting_apps, "the auditor to say of each app that it would fit")

    async def all_are_passed():
        found = {line.partition(":")[0] for line in breaches(await trial.listing())}
        return found == {
            "spread",
            "rule",
            "quota",
            "jobs",
            "budget",
            "storage",
            "numa",
            "overcommit",
            "ceiling",
            "rack",
        }

    async with await kube_scheduler(rig.server, "heedless", rig.server.port, None):
        await wait_until(all_are_passed, "the auditor to find every limit passed", interval=0.25)
    with pytest.raises(AssertionError, match="has no zone left"):
        await trial.all_placed()


async def test_a_hold_and_a_replica_that_lags_are_noticed(rig, trial):
    made = await rig.client.create(pod("held", app="other", schedulerName="nobody", **pod_spec(fixed(1))))
    gateway, worker = rig.replicas("gateway")[0], rig.replicas("filter")[0]
    async with aiohttp.request(
        "POST", f"{gateway.url}/scheduler/predicates", json={"Pod": made, "NodeNames": ["numa-1"]}
    ) as response:
        assert (await response.json())["NodeNames"] == ["numa-1"]

    async def current_records():
        records, listing = await worker.records(), await trial.listing()
        return records["holds"] and not list(differences(listing, records)) and (records, listing)

    records, listing = await wait_until(current_records, "the worker to have the pod and its hold")
    changed = await rig.client.patch("Pod", "held", {"metadata": {"labels": {"changed": "yes"}}})
    await rig.client.create(pod("later", app="other", schedulerName="nobody"))

    assert leftover_holds(records) == ["held still has a hold"]
    versions = [each["metadata"]["resourceVersion"] for each in (made, changed)]
    # Other kinds change by themselves: the controller saves a QueueUsage every minute.
    listing["pods"] = (await trial.listing())["pods"]
    assert list(differences(listing, records)) == [
        "pods default/later is missing",
        "pods default/held has the version {}, not {}".format(*versions),
    ]


async def test_a_history_that_counts_an_interval_twice_is_noticed(trial):
    async def with_history():
        listing = await trial.listing()
        found = [
            each["spec"] for each in listing["queueusages"].values() if each["spec"]["policy"] == "metered"
        ]
        return found and (listing, found[0])

    listing, spec = await wait_until(with_history, "the controller to save the history")
    assert list(history_errors(listing)) == []
    spec["days"][0]["hours"]["pods"] += 2 / 3600
    assert "but the pod ran for" in next(history_errors(listing))


def test_it_imports_nothing_of_moorage():
    modules = ", ".join(f"tests.chaos.audit.{name}" for name in ("limits", "placement", "replicas"))
    program = f"import sys, {modules}; print([name for name in sys.modules if name.startswith('moorage')])"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", program], cwd=root, text=True) == "[]\n"
