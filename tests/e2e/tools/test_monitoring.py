"""The dashboard and the alert rules against the metrics that the services export."""

import re

import aiohttp
from prometheus_client import generate_latest

from moorage_agent.service import REPORTED_AT
from moorage_cli.waiting import wait_until
from moorage_controller.gates.registrar import WEBHOOK_UP
from tests.e2e.builders import deployment, group, spread_policy
from tests.e2e.commands import CHECKOUT
from tests.e2e.tools.pages import blocks, run
from tests.prometheus import DASHBOARD, PANEL_QUERIES, RULES, run_prometheus

QUERIES = [
    *PANEL_QUERIES,
    *(variable["query"] for variable in DASHBOARD["templating"]["list"]),
    *(rule["expr"] for rule in RULES),
]
SUFFIXES = {"histogram": ("_bucket", "_count", "_sum")}


async def test_every_metric_that_is_named_is_exported(sandbox):
    # The sandbox runs no agent, and registers no webhook.
    pages = [generate_latest(each).decode() for each in (REPORTED_AT, WEBHOOK_UP)]
    for url in sandbox.moorage.urls.values():
        async with aiohttp.request("GET", f"{url}/metrics", raise_for_status=True) as answer:
            pages.append(await answer.text())
    declared = re.findall(r"(?m)^# TYPE (\S+) (\w+)$", "".join(pages))
    exported = {name + suffix for name, kind in declared for suffix in SUFFIXES.get(kind, [""])}

    named = set(re.findall(r"\bmoorage_\w+", " ".join(QUERIES)))

    assert len(named) > 15
    assert named - exported == set()


async def test_prometheus_scrapes_every_service_and_fills_the_dashboard(sandbox, site, tmp_path):
    targets = [url.removeprefix("http://") for url in sandbox.moorage.urls.values()]
    # These have series only after a failed call, an audit or a QueuePolicy.
    optional = re.compile(r'status!="200"|_audit_|_queue_|_unreadable_|_pauses_')

    async def empty_panels():
        return [
            each for each in PANEL_QUERIES if not await prometheus.query(each) and not optional.search(each)
        ]

    async with run_prometheus(tmp_path, [{"static_configs": [{"targets": targets}]}]) as prometheus:
        await site.add_nodes(a=1, b=1)
        await site.add_policy(spread_policy(group("a", max=1), group("b", max=1)))
        await site.create(deployment(3))
        await wait_until(
            lambda: prometheus.query(f"sum(up) == {len(targets)}"), "every service to be scraped"
        )

        await site.eventually(empty_panels, [])
        assert {each["health"] for each in await prometheus.rules()} == {"ok"}


async def test_documented_command_shows_the_gateways_metrics(sandbox, tmp_path):
    (command,) = (each for each in blocks("operations.md") if "/metrics" in each)

    assert "moorage_filter_most_candidates" in (await run(command, tmp_path, sandbox)).stdout


def test_page_lists_every_alert_as_it_is():
    page = (CHECKOUT / "docs/operations.md").read_text()

    listed = re.findall(r"(?m)^\| `(Moorage\w+)` \| (\w+) \|.*\| (\w+) \|$", page)

    assert listed == [(rule["alert"], rule["labels"]["severity"], rule["for"]) for rule in RULES]
