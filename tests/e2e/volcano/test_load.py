"""Load and a rule's limit under a real vc-scheduler, which places a whole burst before it binds a pod."""

from collections import Counter

import pytest

from moorage_cli.sandbox.nodes import made_up_node
from moorage_cli.sandbox.usage import run_made_up_usage
from tests.e2e.builders import pod
from tests.e2e.volcano.scheduler import for_volcano
from tests.e2e.volcano.steps import add_job, bound, cycles_pass, until_bound
from tests.load import RACK, load_policy, rack_limit
from tests.volcano import GPU, pod_group


@pytest.fixture(autouse=True)
async def _clear_cluster_wide_objects(site):
    yield
    for kind in ("LoadPolicy", "PlacementRule"):
        await site.client.delete_all(kind)


@pytest.mark.parametrize(
    ("ceilings", "pods", "expected"),
    [({"cpu": 65}, 10, {"busy": 1, "idle": 6}), ({}, 7, {"busy": 1, "idle": 6})],
    ids=["a ceiling", "a score alone"],
)
async def test_a_burst_goes_by_load_and_estimates(sandbox, site, start_volcano, ceilings, pods, expected):
    async with run_made_up_usage(sandbox.api_server, sandbox.client) as usage:
        usage.of_nodes["busy"], usage.of_apps["web"] = {"cpu": 8}, {"cpu": "1700m"}
        await site.create(*(made_up_node(name, {}, {"cpu": "16"}) for name in expected))
        await site.add_policy(load_policy(**ceilings))
        tasks = (for_volcano(pod(f"task-{number}"), "burst", {"cpu": "2"}) for number in range(pods))
        await site.create(pod_group("burst", gpus=None), *tasks)

        await start_volcano()

        await until_bound(site, sum(expected.values()))
        await cycles_pass(sandbox)
        assert Counter((await bound(site)).values()) == expected


def every_pod(rule):
    return rule | {"spec": rule["spec"] | {"podSelector": {}}}


async def test_a_burst_fills_each_rack_to_its_limit(sandbox, site, start_volcano):
    await site.create(*(made_up_node(name, {RACK: name[0]}, {GPU: "8"}) for name in ("a1", "a2", "b1", "b2")))
    await site.add_policy(every_pod(rack_limit(1000, f'300 * pod.requests["{GPU}"]')))
    for number in range(9):
        await add_job(site, f"job-{number}")

    await start_volcano()

    await until_bound(site, 6)
    await cycles_pass(sandbox)
    assert Counter(name[0] for name in (await bound(site)).values()) == {"a": 3, "b": 3}


async def test_preemption_frees_a_full_rack(sandbox, site, start_volcano):
    await site.create(made_up_node("a1", {RACK: "a"}, {GPU: "2"}))
    await site.add_policy(every_pod(rack_limit(2, amount="")))
    for name in ("low-1", "low-2"):
        await add_job(site, name)
    await start_volcano()
    await until_bound(site, 2)

    await add_job(site, "urgent", priority="volcano-urgent", declared=False)

    async def placed():
        return (await bound(site)).get("urgent-0")

    await site.eventually(placed, "a1")
    assert len(site.history.removed) == 1
