"""A small budget is spent in seconds, and its history outlives everything."""

import csv
import os
import signal
import time

import pytest
from redis.asyncio import Redis

from moorage.cluster.timestamp import unix_time
from moorage_cli.waiting import wait_until
from tests.e2e.builders import manifest
from tests.queues import budget, per_user
from tests.volcano import GPU

LIMIT = per_user(budget=budget("2m"))  # 7.2 seconds of one GPU.


async def spend_it(team):
    async def left():
        return [each["budget"]["hours"][0]["left"] for each in (await team.status())["usage"]]

    await team.add_nodes(h100=64)
    await team.limit(LIMIT)
    await team.submit("long", 4, user="007")
    await team.site.eventually(left, ["0"])


async def test_a_spent_budget_holds_new_jobs_and_lets_the_running_one_go_on(team):
    await spend_it(team)

    await team.submit("new", 1, user="007")
    await team.submit("theirs", 1, user="ben")

    await team.expect(long={"h100": 4}, new={"held": 1}, theirs={"h100": 1})
    assert "budget of resource-hours is spent" in (await team.explain("new"))["summary"]
    report = await team.ask("state", "usage", "--search", team.site.namespace, "-o", "csv")
    row = next(csv.DictReader(report.splitlines()))
    assert (row["subject"], row["of"], row["usage limit"]) == ("'007", f"hours of {GPU}", "0.002")
    assert float(row["usage"]) >= 0.002


@pytest.mark.parametrize("team", ["Scheduling"], indirect=True)
async def test_the_history_is_exact_after_redis_every_service_and_the_policy_were_lost(team):
    stack, client, name = team.sandbox.moorage, team.site.client, team.site.namespace
    await spend_it(team)
    started = [unix_time(pod["status"]["startTime"]) for pod in team.pods("long")]

    await client.delete("QueuePolicy", name)
    async with Redis.from_url(stack.redis_url) as redis:
        await redis.flushall()
    for service in stack.urls:
        os.kill(stack.children[service].pid, signal.SIGKILL)
    await team.limit(LIMIT)
    await team.submit("new", 1, user="007")
    await team.submit("ends", 1, user="007", nodeName=team.pods("long")[0]["spec"]["nodeName"])
    await team.expect(long={"h100": 4}, new={"held": 1}, ends={"h100": 1})
    (short,) = team.pods("ends")

    async def start_of_a_counted_run():
        """The end of a pod that ran for less than a second is saved only a minute later."""
        start = (await team.site.get("Pod", short["metadata"]["name"]))["status"].get("startTime")
        return start and time.time() > unix_time(start) + 2 and unix_time(start)

    since = await wait_until(start_of_a_counted_run, "the pod to have run for a moment")
    await team.end(short)

    async def saved():
        (spec,) = (each["spec"] for each in await client.list("QueueUsage") if each["spec"]["policy"] == name)
        return spec if unix_time(spec["countedUntil"]) > since else None

    spec = await wait_until(saved, "the controller to save the time of the outage", timeout=90)
    seconds, until = sum(day["hours"][GPU] for day in spec["days"]) * 3600, unix_time(spec["countedUntil"])
    of_long = sum(until - each for each in started)
    assert of_long <= seconds <= of_long + 4 + (until + 1 - since)


@pytest.mark.parametrize("team", ["Scheduling"], indirect=True)
async def test_a_namespaces_administrator_cannot_write_the_history(team):
    binding = manifest("rbac.authorization.k8s.io/v1", "RoleBinding", "owner")
    binding["roleRef"] = {
        "apiGroup": "rbac.authorization.k8s.io",
        "kind": "ClusterRole",
        "name": "cluster-admin",
    }
    await team.site.create(binding | {"subjects": [{"kind": "User", "name": "tenant"}]})

    async def may(verb, resource, **attributes):
        spec = {"user": "tenant", "resourceAttributes": {"verb": verb, "resource": resource, **attributes}}
        review = manifest("authorization.k8s.io/v1", "SubjectAccessReview", "", spec=spec)
        return (await team.site.client.create(review))["status"]["allowed"]

    await team.site.eventually(lambda: may("create", "pods", namespace=team.site.namespace), True)
    crd = await team.site.get("CustomResourceDefinition", "queueusages.moorage.dev")
    assert crd["spec"]["scope"] == "Cluster"
    assert not any(
        [await may(verb, "queueusages", group="moorage.dev") for verb in ("create", "patch", "delete")]
    )
