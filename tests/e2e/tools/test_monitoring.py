"""The dashboard and the alert rules name only metrics that the services export."""

import json
import re

import aiohttp
from prometheus_client import generate_latest
from ruamel.yaml import YAML

from moorage_agent.service import REPORTED_AT
from moorage_controller.gates.registrar import WEBHOOK_UP
from tests.e2e.commands import CHECKOUT
from tests.e2e.tools.pages import blocks, run

DASHBOARD = json.loads((CHECKOUT / "k8s/monitoring/dashboard.json").read_text())
RULES = YAML(typ="safe").load(CHECKOUT / "k8s/monitoring/alerts.yaml")["groups"][0]["rules"]
QUERIES = [
    *(target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", ())),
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


async def test_documented_command_shows_the_gateways_metrics(sandbox, tmp_path):
    (command,) = blocks("monitoring.md")

    assert "moorage_filter_most_candidates" in (await run(command, tmp_path, sandbox)).stdout


def test_page_lists_every_alert_as_it_is():
    page = (CHECKOUT / "docs/monitoring.md").read_text()

    listed = re.findall(r"(?m)^\| `(Moorage\w+)` \| (\w+) \|.*\| (\w+) \|$", page)

    assert listed == [(rule["alert"], rule["labels"]["severity"], rule["for"]) for rule in RULES]
