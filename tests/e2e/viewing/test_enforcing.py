"""A policy stops saying `Enforcing` when its scheduler stops calling, until that is mended."""

import time

from moorage_cli.doctor.checks import examine
from moorage_cli.doctor.run import gather
from moorage_cli.sandbox.control_loops import run_scheduler, run_stock_scheduler
from moorage_cli.scheduler_config import SchedulerSettings
from moorage_cli.waiting import wait_until
from tests.e2e.builders import condition, deployment, group, spread_policy
from tests.metrics import metric

NAME = "upgraded"


async def test_an_upgrade_that_unwires_the_scheduler_shows_in_the_condition_doctor_and_a_metric(
    sandbox, site
):
    server, moorage = sandbox.api_server, sandbox.moorage

    async def reasons():
        policies = [await site.get("SpreadPolicy", app) for app in ("web", "wired")]
        return [condition(each["status"], "Ready")["reason"] for each in policies]

    async def place_a_later_pod(app):
        """Creation times are in whole seconds, and a call speaks for the next two."""
        due = time.time() + 2

        async def is_later():
            return time.time() >= due

        await wait_until(is_later, "a later creation time")
        await site.create(deployment(1, app=app, schedulerName=NAME))
        await site.expect(app, a=1)

    await site.add_nodes(a=1)
    for app in ("web", "wired"):
        await site.add_policy(spread_policy(group("a"), app=app))
    async with run_scheduler(server, moorage.gateway_url, SchedulerSettings(name=NAME)):
        await site.create(deployment(1, schedulerName=NAME), deployment(1, app="wired"))
        await site.expect(a=1)
    await site.eventually(reasons, ["Enforcing", "Enforcing"])

    async with run_stock_scheduler(server, NAME):
        await place_a_later_pod("unrelated")

    await site.eventually(reasons, ["SchedulerNotWired", "Enforcing"])
    assert await metric(moorage.urls["controller"], "moorage_unenforced_policies", kind="SpreadPolicy") >= [1]
    findings = examine(await gather([moorage.gateway_url], server.kubeconfig))["policies"]
    (error,) = [each.message for each in findings if f"SpreadPolicy {site.namespace}/web" in each.message]
    assert f"the scheduler {NAME} are bound without a call" in error

    async with run_scheduler(server, moorage.gateway_url, SchedulerSettings(name=NAME)):
        await place_a_later_pod("another")
    await site.eventually(reasons, ["Enforcing", "Enforcing"])
