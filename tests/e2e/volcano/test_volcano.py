"""Moorage under a real vc-scheduler. Tests make their own PodGroups, since no Volcano controller runs."""

from collections import Counter

import pytest

from moorage_cli.volcano_config import volcano_config
from moorage_cli.waiting import wait_until
from tests.e2e.builders import deployment, five_three_two, group, pod, spread_policy
from tests.e2e.volcano.scheduler import for_volcano
from tests.e2e.volcano.steps import add_gpu_nodes, add_job, bound, cycles_pass, held_events, until_bound
from tests.volcano import GPU, class_limit, pod_group, queue_policy


def guide_sample(url):
    """The tiers, actions and verbs of the sample in Volcano's extender guide."""
    verbs = "onSessionOpen onSessionClose predicate prioritize preemptable reclaimable queueOverused"
    verbs += " jobEnqueueable"
    arguments = {f"extender.{verb}Verb": verb for verb in verbs.split()}
    # The sample says 100ms. On a busy test machine a late rejection would count as a pass.
    arguments |= {"extender.urlPrefix": url, "extender.httpTimeout": "5s", "extender.ignorable": True}
    first = [{"name": name} for name in ("priority", "gang", "conformance")]
    second = [{"name": "drf"}, {"name": "predicates"}, {"name": "extender", "arguments": arguments}]
    return {
        "actions": "reclaim, allocate, backfill, preempt",
        "tiers": [{"plugins": first}, {"plugins": second}],
    }


def with_job_ready(url):
    config = volcano_config(url)
    config["tiers"][-1]["plugins"][-1]["arguments"]["extender.jobReadyVerb"] = "jobReady"
    return config


CONFIGS = pytest.mark.parametrize(
    "config", [volcano_config, guide_sample], ids=["generated", "guide's sample"]
)


async def add_deployment(site, replicas, *, gang=1):
    made = deployment(replicas)
    for_volcano(made["spec"]["template"], "web", {"cpu": "100m"})
    await site.create(pod_group("web", members=gang, gpus=None), made)
    await site.expect(Pending=replicas)


async def test_a_rejected_node_stays_empty_and_the_pod_says_why(site, start_volcano):
    await site.add_nodes(a=1, x=2)
    await site.add_policy(spread_policy(group("a", max=4)))
    await add_deployment(site, 5)
    await start_volcano()
    await site.expect(a=4, Pending=1)

    async def says_why():
        return any("node is in none of the spread policy's groups" in reason for reason in site.reasons())

    await wait_until(says_why, "the reason to reach the pod")
    assert site.history.peak["x"] == 0


@CONFIGS
@pytest.mark.parametrize("gang", [1, 60])
async def test_a_burst_lands_exactly(site, start_volcano, config, gang):
    await site.add_nodes(a=2, b=2, c=1, x=1)
    await site.add_policy(five_three_two())
    await add_deployment(site, 60, gang=gang)
    await start_volcano(config)
    await site.expect(a=30, b=18, c=12)
    assert not site.history.removed


@pytest.mark.parametrize(
    ("config", "declared"),
    [(volcano_config, True), (with_job_ready, False), (guide_sample, True)],
    ids=["at admission", "without minResources", "guide's sample"],
)
async def test_a_third_job_waits_and_starts_when_one_ends(sandbox, site, start_volcano, config, declared):
    await add_gpu_nodes(site, a100=3)
    await site.add_policy(queue_policy({"per": "Queue", "maxRunningJobs": 2}))
    for name in ("one", "two", "three"):
        await add_job(site, name, members=2, declared=declared)
    await start_volcano(config)
    await until_bound(site, 4)
    await cycles_pass(sandbox)
    running = Counter(name[:-2] for name in await bound(site))
    assert list(running.values()) == [2, 2]
    (held,) = {"one", "two", "three"} - set(running)

    async def usage():
        status = (await site.get("QueuePolicy", "limits"))["status"]
        return status["heldJobs"], [(each["runningJobs"], each["maxRunningJobs"]) for each in status["usage"]]

    why = "a queue limit on running jobs is reached: "
    why += "QueuePolicy limits allows queue research 2 running jobs, and it has 2"
    await site.eventually(lambda: held_events(site), {(held, why)})
    await site.eventually(usage, (1, [(2, 2)]))

    for number in range(2):
        await site.patch("Pod", f"{min(running)}-{number}/status", {"status": {"phase": "Succeeded"}})
    assert {name[:-2] for name in await until_bound(site, 4)} == {max(running), held}


async def test_a_gpu_model_quota_holds(sandbox, site, start_volcano):
    await add_gpu_nodes(site, h100=3, a100=1)
    await site.add_policy(queue_policy(class_limit("h100", 4)))
    for number in range(10):
        await add_job(site, f"job{number}")
    await start_volcano()
    await until_bound(site, 8)
    await cycles_pass(sandbox)
    assert Counter(node[:-2] for node in (await bound(site)).values()) == {"h100": 4, "a100": 4}


@CONFIGS
async def test_a_gang_that_never_fits_leaves_no_charge(site, start_volcano, config):
    await add_gpu_nodes(site, gpus=3, h100=2)
    await site.add_policy(queue_policy(class_limit("h100", 6)))
    # Within the quota, but only two of its three pods find a node. It is tried first in every cycle.
    await add_job(site, "gang", members=3, gpus=2, declared=False, priority="volcano-urgent")
    await add_job(site, "small", members=2, gpus=3, declared=False)
    await start_volcano(lambda url: config(url) | {"actions": "enqueue, allocate"})
    assert set(await until_bound(site, 2)) == {"small-0", "small-1"}


async def test_a_young_pod_survives_preemption_and_an_old_one_does_not(sandbox, site, start_volcano):
    await add_gpu_nodes(site, gpus=2, a100=1)
    await site.add_policy(queue_policy(preemption={"minRuntime": "10m"}))
    await site.create(pod_group("low", members=2, gpus=None))
    await site.create(
        *(for_volcano(pod(f"low-{number}", app="low"), "low", {GPU: "1"}) for number in range(2))
    )
    await start_volcano()
    await until_bound(site, 2)
    await add_job(site, "urgent", declared=False, priority="volcano-urgent")
    await cycles_pass(sandbox, 10)
    assert set(await bound(site)) == {"low-0", "low-1"}

    await site.patch("Pod", "low-0/status", {"status": {"startTime": "2020-01-01T00:00:00Z"}})

    async def names():
        return set(await bound(site))

    await site.eventually(names, {"low-1", "urgent-0"})


async def test_the_eviction_budget_holds(sandbox, site, start_volcano):
    await add_gpu_nodes(site, gpus=3, a100=1)
    await site.add_policy(queue_policy(preemption={"maxEvictions": 1, "window": "1h"}))
    await site.create(pod_group("low", members=3, gpus=None))
    await site.create(
        *(for_volcano(pod(f"low-{number}", app="low"), "low", {GPU: "1"}) for number in range(3))
    )
    await start_volcano()
    await until_bound(site, 3)
    for name in ("first", "second"):
        await add_job(site, name, declared=False, priority="volcano-urgent")

    async def evictions():
        return len(site.history.removed), len(await bound(site))

    await site.eventually(evictions, (1, 3))
    await cycles_pass(sandbox, 10)
    assert await evictions() == (1, 3)
