"""Budgets, and accounts that Volcano's jobs share with plain Jobs, under a real vc-scheduler."""

from collections import Counter

import pytest

from tests.e2e.volcano.scheduler import for_volcano
from tests.e2e.volcano.steps import add_gpu_nodes, add_job, bound, cycles_pass, held_events, until_bound
from tests.queues import budget, job, per_user, selecting, training
from tests.volcano import GPU, pod_group, queue_policy


async def running(site):
    return Counter(name.partition("-")[0] for name in await bound(site))


async def add_training(site, name, size):
    """A PodGroup whose pods have the labels that `selecting` and `per_user` read."""
    pods = [for_volcano(training(name), name, {GPU: "1"}) for _ in range(size)]
    for number, each in enumerate(pods):
        each |= {"apiVersion": "v1", "kind": "Pod"}
        each["metadata"]["name"] = f"{name}-{number}"
    await site.create(pod_group(name, members=size, gpus=size), *pods)


async def end(site, name):
    for each in await bound(site):
        if each.startswith(f"{name}-"):
            await site.patch("Pod", f"{each}/status", {"status": {"phase": "Succeeded"}})


@pytest.mark.parametrize("declared", [True, False], ids=["with minResources", "without"])
async def test_a_spent_budget_holds_a_new_job_and_not_the_running_one(sandbox, site, start_volcano, declared):
    async def left():
        status = (await site.get("QueuePolicy", site.namespace))["status"]
        return [each["budget"]["hours"][0]["left"] for each in status["usage"]]

    async def held():
        return {(name, "budget of resource-hours is spent" in why) for name, why in await held_events(site)}

    await add_gpu_nodes(site, a100=2)
    policy = queue_policy({"per": "Queue", "budget": budget("2m")})
    policy["metadata"]["name"] = site.namespace  # Its history outlives it.
    await site.add_policy(policy)
    await add_job(site, "long", members=4)
    await start_volcano()
    await until_bound(site, 4)
    await site.eventually(left, ["0"])

    await add_job(site, "new", declared=declared)

    await site.eventually(held, {("new", True)})
    await cycles_pass(sandbox)
    assert await running(site) == {"long": 4}


async def test_plain_jobs_and_volcanos_take_turns_in_one_account(sandbox, site, start_volcano):
    async def settles_at(**expected):
        await site.eventually(lambda: running(site), expected, timeout=60)
        await cycles_pass(sandbox)
        assert await running(site) == expected

    await add_gpu_nodes(site, a100=6)
    await site.add_policy(selecting(per_user(8)))
    await start_volcano()
    await site.create(job("first", 6))
    await settles_at(first=6)

    await add_training(site, "second", 6)
    await settles_at(first=6)
    await end(site, "first")
    await settles_at(second=6)

    await site.create(job("third", 6))
    await settles_at(second=6)
    await end(site, "second")
    await settles_at(third=6)
