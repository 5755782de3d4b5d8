"""A real Prometheus, and the queries and rules that Moorage ships for it."""

import json
from contextlib import asynccontextmanager
from functools import partial

import aiohttp
import yaml

from moorage_cli.binaries import find_program
from moorage_cli.ports import LOOPBACK, free_port
from moorage_cli.processes import Command, serving
from moorage_cli.sandbox.api_server import answers
from tests.unit.deploy.chart import CHART

RULE_FILE = CHART / "monitoring/alerts.yaml"
RULES = yaml.safe_load(RULE_FILE.read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((CHART / "monitoring/dashboard.json").read_text())
PANEL_QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]


class Prometheus:
    def __init__(self, session):
        self._session = session

    async def get(self, path, **params):
        async with self._session.get(f"/api/v1/{path}", params=params) as response:
            answer = await response.json()
        assert answer["status"] == "success", f"{params}: {answer}"
        return answer["data"]

    async def query(self, expression):
        """With the dashboard's variables as Grafana fills them in."""
        filled = expression.replace("$namespace", ".*").replace("$__rate_interval", "1m")
        return (await self.get("query", query=filled))["result"]

    async def rules(self):
        return [rule for group in (await self.get("rules"))["groups"] for rule in group["rules"]]

    async def targets(self):
        return (await self.get("targets"))["activeTargets"]


@asynccontextmanager
async def run_prometheus(directory, jobs):
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(RULE_FILE)],
        "scrape_configs": [{"job_name": f"job-{number}"} | each for number, each in enumerate(jobs)],
    }
    (directory / "prometheus.json").write_text(json.dumps(config))
    address = f"{LOOPBACK}:{free_port()}"
    flags = {
        "config.file": directory / "prometheus.json",
        "storage.tsdb.path": directory / "tsdb",
        "web.listen-address": address,
    }
    arguments = [await find_program("prometheus"), *(f"--{name}={value}" for name, value in flags.items())]
    command = Command("prometheus", arguments, {}, directory / "prometheus.log")
    async with (
        serving(command, partial(answers, f"http://{address}/-/ready")),
        aiohttp.ClientSession(f"http://{address}") as session,
    ):
        yield Prometheus(session)
