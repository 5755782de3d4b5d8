"""One sandbox serves all of these tests, one after the other. Each gets a namespace and nodes of its own."""

import itertools
import re

import pytest

from moorage_cli.sandbox.run import SandboxSettings, run_sandbox
from moorage_cli.scheduler_config import SchedulerSettings
from tests.e2e.deploy.accounts import install_chart
from tests.e2e.site import open_site

STALE_AFTER = 8
SETTINGS = SandboxSettings(
    replicas=2,
    scheduler=SchedulerSettings(sampling=True),
    config={
        "spread": {"overflowAfter": "2s", "rebalanceInterval": "1s"},
        "load": {"interval": "500ms", "staleAfter": f"{STALE_AFTER}s"},
    },
    # So every scenario also shows that the chart's roles are enough.
    make_accounts=install_chart,
)

_site_numbers = itertools.count(1)


@pytest.fixture(scope="package")
async def sandbox(tmp_path_factory):
    async with run_sandbox(tmp_path_factory.mktemp("sandbox"), SETTINGS) as sandbox:
        yield sandbox


@pytest.fixture
async def site(sandbox):
    """An empty cluster, as far as the test can tell."""
    print(f"The logs of every component are in {sandbox.api_server.directory}")
    refused_before = refusals(sandbox)
    async with open_site(sandbox.client, f"site-{next(_site_numbers)}") as site:
        yield site
    sandbox.watch_proxy.delay = 0
    exits = {name: child.exit_codes for name, child in sandbox.moorage.children.items() if child.exit_codes}
    for child in sandbox.moorage.children.values():
        child.exit_codes.clear()
    assert not exits, "a service died during the test"
    assert refusals(sandbox) == refused_before, "a role of the chart lacks a right"


def refusals(sandbox):
    logs = (sandbox.api_server.directory / f"{service}.log" for service in ("watcher", "controller"))
    return [found for log in logs for found in re.findall(r"cannot \w+ resource.*", log.read_text())]
