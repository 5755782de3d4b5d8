"""Queue limits under the real Job controller and kube-scheduler."""

from tests.e2e.builders import manifest, replicated
from tests.e2e.gates.steps import expect_event
from tests.queues import per_model, per_user, training


async def test_jobs_start_whole_and_in_their_order_and_say_why_they_wait(team):
    await team.add_nodes(h100=64)
    await team.limit(per_user(8))
    urgent = manifest("scheduling.k8s.io/v1", "PriorityClass", team.site.namespace, value=10)
    await team.site.create(urgent)
    await team.submit("first", 6, backoff_limit=1)
    waiting = {}
    for name, size in (("huge", 9), ("large", 8), ("small", 1)):
        await team.expect(first={"h100": 6}, **waiting)
        await team.submit(name, size)
        waiting[name] = {"held": size}
    await team.submit("urgent", 3, priorityClassName=team.site.namespace)
    await team.expect(first={"h100": 6}, urgent={"held": 3}, **waiting)

    assert await expect_event(team.site, "HeldByQueuePolicy")
    found = await team.explain(team.pods("large")[0]["metadata"]["name"])
    assert (found["verdict"], "number 2 in line" in found["summary"]) == ("held", True)
    assert f"in use by Job {team.site.namespace}/first with 6" in found["notes"][0]

    await team.site.client.delete("Pod", team.pods("first")[0]["metadata"]["name"], team.site.namespace)
    await team.expect(first={"h100": 5}, urgent={"held": 3}, **waiting)
    await team.expect(first={"h100": 6}, urgent={"held": 3}, **waiting)

    for ended, started, size in (("first", "urgent", 3), ("urgent", "large", 8), ("large", "small", 1)):
        await team.end(*team.pods(ended))
        waiting.pop(started, None)
        await team.expect(**{started: {"h100": size}}, **waiting)
    assert team.site.history.peak["h100"] == 8


async def test_limits_per_model_hold_for_jobs_and_deployments(team):
    await team.add_nodes(h100=64, a100=64)
    await team.limit(per_model("h100", 8), per_model("a100", 4))
    await team.submit("named", 6, model="h100")
    await team.expect(named={"h100": 6})
    serving = replicated("Deployment", 4, app="serving")
    serving["spec"]["template"] = training("serving", schedulerName=team.scheduler)
    await team.site.create(serving)
    await team.expect(named={"h100": 6}, serving={"a100": 4})

    await team.site.scale(7, "serving")

    await team.expect(named={"h100": 6}, serving={"a100": 4, "h100": 2, "held": 1})


async def test_a_job_that_finds_too_few_nodes_gives_way_without_a_failure(team):
    small, _ = await team.add_nodes(h100=4, a100=64)
    await team.limit(per_user(8))
    await team.submit("stuck", 6, model="h100")
    await team.expect(stuck={"h100": 4, "pending": 2})

    await team.submit("next", 6, model="a100")

    await team.expect(stuck={"held": 6}, next={"a100": 6})
    stuck = await team.site.get("Job", "stuck")
    assert (stuck["status"].get("failed"), stuck["spec"]["suspend"]) == (None, False)
    assert await expect_event(team.site, "GaveWay")
    await team.site.patch("Node", f"{small}/status", {"status": {"allocatable": {"nvidia.com/gpu": "8"}}})
    await team.end(*team.pods("next"))
    await team.expect(stuck={"h100": 6})
